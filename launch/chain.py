"""Starts a chain of node processes, reads its far end, and stops it in order."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import count
from typing import IO, TYPE_CHECKING

import msgspec

from clearecho.launch.placement import Placement
from clearecho.nodes.settings import (
    Denoiser,
    Imager,
    NodeSettings,
    Recorder,
    Report,
    Viewer,
    Wiring,
    to_json,
)
from clearecho.nodes.start import use_one_blas_thread
from clearecho.stream.bus.address import DEFAULT_BUS, try_lock
from clearecho.stream.errors import UserError, log

if TYPE_CHECKING:
    from clearecho.launch.summary import Summary

READER = "launcher"
CHECK_S = 0.1
WINDOW_TIMEOUT_S = 20.0
STOP_TIMEOUT_S = 12.0  # for each node; a little more than a publisher waits for its readers


class Child:
    """One node's process."""

    def __init__(self, settings: NodeSettings, wiring: Wiring) -> None:
        self.name = settings.name
        self._stopped_s: float | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "clearecho.nodes", to_json(settings, wiring)],
            stdin=subprocess.PIPE,  # the node ends when this closes
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C reaches us alone, and we stop the nodes in order
        )

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def failed(self) -> bool:
        """Whether it has ended other than by finishing or by our asking."""
        asked = self._stopped_s is not None and self._process.poll() == -signal.SIGTERM
        return bool(self._process.poll()) and not asked

    def has_spoken(self, timeout_s: float) -> bool:
        """Whether it has reported ready, or ended, within the time."""
        assert self._process.stdout
        return bool(select.select([self._process.stdout], [], [], timeout_s)[0])

    def stop(self) -> None:
        """Ask it to stop. If it was asked long ago, kill it."""
        if self._stopped_s is None:
            self._stopped_s = time.monotonic()
            self._process.terminate()
        elif time.monotonic() - self._stopped_s > STOP_TIMEOUT_S:
            self._process.kill()

    def finish(self) -> Report:
        """End it if need be, and collect its last counts."""
        self._process.kill()
        lines = self._process.communicate()[0].splitlines() or [b"{}"]
        if self._process.returncode < 0 and self.failed:
            log.error(
                "error: The %s died of %s.",
                self.name,
                signal.Signals(-self._process.returncode).name,
            )
        return msgspec.json.decode(lines[-1], type=Report)


def claim_bus(name: str | None) -> tuple[str, IO[bytes]]:
    """The named bus, or else the first free one, with the lock that keeps it ours."""
    for number in count(1):
        bus = name or (DEFAULT_BUS if number == 1 else f"run-{number}")
        if lock := try_lock(bus, "run"):
            if number > 1:
                log.info("Another run has the default bus. To attach to this one: --bus %s", bus)
            return bus, lock
        if name:
            break
    raise UserError(f"Another run is using the bus {name!r}. Stop it, or choose another --bus.")


class Chain:
    """source → imager → denoiser → us, with a recorder and a viewer if wanted."""

    def __init__(
        self,
        source: NodeSettings,
        imager: Imager,
        denoiser: Denoiser,
        *,
        recorder: Recorder | None,
        lossless: bool,
        window: bool,
        bus: str,
    ) -> None:
        use_one_blas_thread()
        self._bus = bus
        self._stopping = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # nohup
                signal.signal(number, self._stop)

        def start(settings: NodeSettings, readers: Sequence[str] = ()) -> Child:
            return Child(settings, Wiring(bus=bus, readers=tuple(readers), lossless=lossless))

        # The slowest to get ready start first. `nodes` is in the order in which they stop.
        self._nodes = [start(imager, [denoiser.name]), start(denoiser, [READER])]
        recorders = [recorder] if recorder else []
        self._nodes[:0] = [
            start(source, [node.name for node in (imager, *recorders)]),
            *map(start, recorders),
        ]
        self._placement = Placement(lambda: [os.getpid(), *(n._process.pid for n in self._nodes)])
        self._viewer = start(Viewer()) if window else None

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def run(self, summary: "Summary") -> tuple[dict[str, Report], bool]:
        """Run until the source ends or a signal comes. Returns the counts, and if all went well."""
        from clearecho.stream.bus.subscriber import Subscriber
        from clearecho.stream.messages import Denoised

        self._wait_for_window()
        subscriber: Subscriber[Denoised] = Subscriber(
            "denoised", "every", bus=self._bus, reader=READER
        )
        with subscriber:
            check_at_s = 0.0
            while not subscriber.ended:
                if (frame := subscriber.receive(CHECK_S)) is not None:
                    summary.add(frame)
                    self._placement.observe(frame.header.age_s)
                if frame is None or time.monotonic() > check_at_s:
                    check_at_s = time.monotonic() + CHECK_S
                    summary.show()
                    if not self._supervise():
                        break
        self._stopping = True
        while self._supervise():
            time.sleep(0.01)
        while self._viewer and self._viewer.running:
            self._viewer.stop()
            time.sleep(0.01)
        reports = {node.name: node.finish() for node in self._nodes}
        reports[READER] = Report(
            received=subscriber.received, missed=subscriber.missed, malformed=subscriber.malformed
        )
        return reports, not any(node.failed for node in self._nodes)

    def _wait_for_window(self) -> None:
        """Hold the start for the viewer, so that it shows even a short replay."""
        deadline_s = time.monotonic() + WINDOW_TIMEOUT_S
        while self._viewer and not self._stopping and time.monotonic() < deadline_s:
            if self._viewer.has_spoken(CHECK_S):
                return

    def _supervise(self) -> bool:
        """Once anything ends, stop the nodes, upstream first. Says whether any still runs."""
        if self._viewer and not self._viewer.running:
            self._viewer.finish()
            self._viewer = None
            log.info("No window now. Open one with `clearecho view`, or stop with Ctrl-C.")
        running = [node for node in self._nodes if node.running]
        if running and (self._stopping or len(running) < len(self._nodes)):
            running[0].stop()
        return bool(running)
