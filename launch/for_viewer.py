"""How the viewer plays a file that was opened in it: `python -m ... REC BUS`, until stdin ends."""

import os
import signal
import sys
import threading
from pathlib import Path

from clearecho.launch.graph import Graph
from clearecho.launch.supervisor import Supervisor
from clearecho.nodes.settings import Denoiser, Imager, Replay, Tracker
from clearecho.stream.control import Controls
from clearecho.stream.errors import reporting
from clearecho.stream.folders import runtime_folder


def _stop_with_the_viewer() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    recording, bus = sys.argv[1:]
    nodes = Imager(), Denoiser(), Replay(recording=Path(recording), hold=True), Tracker()
    threading.Thread(target=_stop_with_the_viewer, daemon=True).start()
    with reporting("clearecho"):
        with Supervisor(Graph({node.type: node for node in nodes}), bus, Controls()) as supervisor:
            supervisor.run()
        for leftover in runtime_folder().glob(f"{bus}.*"):  # this bus is never used again
            leftover.unlink()


if __name__ == "__main__":
    main()
