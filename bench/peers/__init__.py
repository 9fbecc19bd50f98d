"""The whole chain against the same job on ezmsg and on dora-rs."""

import subprocess
import sys


def run() -> None:
    """In a network namespace with only loopback, because dora can scout by multicast."""
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"']
    subprocess.run([*alone, "sh", sys.executable, "-m", "bench.peers.trials"], check=True)
