"""`make soak`: random kills, stalls and slow subscribers, and an audit of what was recorded.

It takes about ten minutes and 23 GB of temporary disk, and exits with 1 if any check fails.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from bench.timing import CLEARECHO
from clearecho.stream import open_recording
from clearecho.stream.bus.requests import request
from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.control import GetStatus
from clearecho.stream.recording.survey import survey

BUS = "soak"
LIMIT_S = 3600
# Four peers may be stalled at once. A subscriber queues 512 raw frames at the publisher and as many
# at its own end. A node's mailbox holds all 1,024, and counts in the publisher's memory.
QUEUES_MIB = 2 * 23 + 2 * 46
LAUNCH = """
nodes.sim = {rate_hz = 1000, hang_s = 3}
nodes.imager.hang_s = 3
nodes.denoiser.hang_s = 3
nodes.tracker.hang_s = 3
nodes.recorder = {output = "recording", hang_s = 3}
"""


class Faults:
    def __init__(self) -> None:
        self._rng = random.Random(0)
        self._cures: list[tuple[float, Callable[[], object]]] = []
        self.done: Counter[str] = Counter()
        self.processes: set[psutil.Process] = set()
        self.memory_mib: dict[str, list[float]] = defaultdict(list)

    def inject(self) -> None:
        nodes = [node for node in request(GetStatus(), bus=BUS, timeout_s=30).nodes if node.pid]
        for node in nodes:
            if node.state == "running":
                self.memory_mib[node.name].append(node.memory_bytes / 2**20)
        kind = self._rng.choice(["kill", "stall", "slow subscriber"])
        until_s = time.monotonic() + self._rng.uniform(0.1, 5)
        with suppress(psutil.NoSuchProcess):
            self.processes |= {psutil.Process(node.pid) for node in nodes}
            victim = psutil.Process(self._rng.choice(nodes).pid)
            if kind == "kill":
                victim.kill()
            elif kind == "stall":
                victim.suspend()
                self._cures.append((until_s, victim.resume))
            else:
                topic = self._rng.choice(["raw", "image", "denoised"])
                self._cures.append((until_s + 5, Subscriber(topic, "every", bus=BUS).close))
            self.done[kind] += 1

    def cure(self, now_s: float) -> None:
        for due_s, cure in self._cures:
            if due_s <= now_s:
                with suppress(psutil.NoSuchProcess):
                    cure()
        self._cures = [(due_s, cure) for due_s, cure in self._cures if due_s > now_s]


def audit(folder: Path, sent: dict[str, int]) -> dict[str, bool]:
    """Hold the recording, and its own list of gaps, against what a witness saw being sent."""
    recorded, in_order = defaultdict(list), True
    for frame in open_recording(folder):
        sequences = recorded[frame.header.run_id]
        in_order &= not sequences or sequences[-1] < frame.header.sequence
        sequences.append(frame.header.sequence)
    holes = sum(sequences[-1] + 1 - len(sequences) for sequences in recorded.values())
    tails = [max(0, count - 1 - max(recorded.get(run, [-1]))) for run, count in sent.items()]
    found = survey(open_recording(folder))
    counted, restarts = sum(g.frames for g in found.gaps), sum(g.restart for g in found.gaps)
    print(f"  {sum(sent.values()):,} frames seen in {len(sent)} runs; {found.frames:,} recorded")
    print(f"  {counted:,} counted in {len(found.gaps)} gaps")
    print(f"  {sum(tails[:-1]):,} more fell in the {restarts} gaps marked as the source's restart")
    return {
        "no frame twice or out of order": in_order and not found.malformed,
        "every missing frame is counted": counted == holes + tails[-1],
        "every restart of the source is marked": restarts == len(recorded) - 1,
    }


def run(frames: int = 500_000, fault_count: int = 200) -> None:
    faults, sent = Faults(), dict[str, int]()
    with tempfile.TemporaryDirectory() as folder, Subscriber("raw", "every", bus=BUS) as witness:
        (launch := Path(folder, "soak.toml")).write_text(LAUNCH)
        command = [*CLEARECHO, "run", launch, "--bus", BUS]
        with psutil.Popen(command, stderr=subprocess.DEVNULL) as chain:
            try:
                deadline_s, total = time.monotonic() + LIMIT_S, 0
                while total < frames and time.monotonic() < deadline_s and chain.poll() is None:
                    if frame := witness.receive(0.1):
                        sent[frame.header.run_id] = frame.header.sequence + 1
                        total = sum(sent.values())
                    if min(total * (fault_count + 1) // frames, fault_count) > faults.done.total():
                        faults.inject()
                        faults.memory_mib["supervisor"].append(chain.memory_info().rss / 2**20)
                    faults.cure(time.monotonic())
                faults.cure(float("inf"))
                while not (healthy := request(GetStatus(), bus=BUS, timeout_s=30).healthy):
                    if time.monotonic() > deadline_s:
                        break
                    time.sleep(0.2)
                faults.processes |= set(chain.children())
            finally:
                chain.terminate()
            while not witness.ended and (witness.receive(1) or chain.poll() is None):
                pass
        if witness.ended and witness.ended.last:
            sent[witness.ended.last.run_id] = witness.ended.last.sequence + 1
        print(f"  faults: {dict(faults.done)}")
        checks = audit(Path(folder, "recording"), sent)

    checks["all frames were sent, and the chain recovered"] = total >= frames and healthy
    checks["the run ended well"] = chain.returncode == 0
    checks["no process is left"] = not any(one.is_running() for one in faults.processes)
    for name, samples in faults.memory_mib.items():
        # A leak raises the floor. Peaks come and go with the queues of stalled peers.
        early, late = (statistics.quantiles(half)[0] for half in np.array_split(samples, 2))
        checks[f"{name}: lower quartile {early:.0f}, then {late:.0f} MiB"] = late < early + 2
        checks[f"{name}: peak {max(samples):.0f} MiB"] = max(samples) < early + QUEUES_MIB
    for check, passed in checks.items():
        print(f"  {'ok    ' if passed else 'FAILED'} {check}")
    if not all(checks.values()):
        sys.exit(1)
