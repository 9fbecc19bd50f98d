"""One node's process over all its lives: starting, listening, and deciding on a restart."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from clearecho.launch.graph import Vertex
from clearecho.nodes.protocol import Finish, Order, Report, Wiring, to_json
from clearecho.nodes.settings import Viewer
from clearecho.stream.control import NodeStatus, State
from clearecho.stream.errors import log

FIRST_BACKOFF_S, LAST_BACKOFF_S = 0.1, 30.0
STEADY_S = 5.0  # a life this long starts the backoff afresh
CRASH_LOOP = 5  # short lives in a row
START_S = 180.0  # compiling the kernels can take this long on a small board
FINISH_S = 15.0  # a little more than a publisher waits for its readers


class Child:
    def __init__(self, vertex: Vertex, wiring: Wiring) -> None:
        self.vertex, self.name, self.wiring = vertex, vertex.name, wiring
        self.report, self.earlier = Report(), Report()  # this life's counts, and all before
        self.state: State = "starting"
        self.detail = ""
        self.was_ready = False
        self.process: subprocess.Popen[bytes] | None = None
        self.start_at_s = 0.0
        self._heard_s = self._ready_s = 0.0
        self._finish_by_s: float | None = None
        self._short_lives = 0
        self._faulty = False  # it has raised or is in a crash loop, and has not run steadily since
        self._unread = b""

    @property
    def over(self) -> bool:
        return self.process is None and self.state in ("finished", "failed")

    @property
    def pipe(self) -> int | None:
        return self.process.stdout.fileno() if self.process and self.process.stdout else None

    def count(self, name: str) -> int:
        return int(getattr(self.earlier, name) + getattr(self.report, name))

    def start(self) -> None:
        for name in ("sent", "received", "missed", "malformed"):
            setattr(self.earlier, name, self.count(name))
        self.report, self._unread, self._heard_s = Report(), b"", time.monotonic()
        self.process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "clearecho.nodes",
                to_json(self.vertex.settings, self.wiring),
            ],
            stdin=subprocess.PIPE,  # the node ends when this closes
            stdout=subprocess.PIPE,
            # Ctrl-C then reaches us alone, and we stop the nodes in order. And should we die, the
            # kernel hangs up on a node that is suspended.
            process_group=0,
            bufsize=0,
        )
        assert self.process.stdin
        os.set_blocking(self.process.stdin.fileno(), False)  # a hung node must not hang us

    def send(self, order: Order) -> None:
        if self.process and self.process.stdin:
            with suppress(BrokenPipeError):
                self.process.stdin.write(msgspec.json.encode(order) + b"\n")

    def finish(self) -> None:
        """Ask it to end for good."""
        if self.process is None and not self.over:
            self.state = "failed" if self._faulty else "finished"
        elif self._finish_by_s is None:
            self._finish_by_s = time.monotonic() + FINISH_S
            self.send(Finish())
            if self.process and self.report.state == "starting" and not self.was_ready:
                self.process.terminate()  # it has nothing to save, and may be compiling

    def listen(self) -> bool:
        """Read the pipe, which must be ready. False if the process has ended."""
        assert self.pipe is not None
        data = os.read(self.pipe, 1 << 16)
        *lines, self._unread = (self._unread + data).split(b"\n")
        if lines:
            was_starting, self._heard_s = self.report.state == "starting", time.monotonic()
            self.report = msgspec.json.decode(lines[-1], type=Report)
            if was_starting:
                self._ready_s = self._heard_s
            self._faulty &= not self._is_steady()
            if self.report.state in ("running", "down"):
                self.was_ready = True
                if self._short_lives < CRASH_LOOP or self._is_steady():
                    self.state, self.detail = self.report.state, self.report.detail
        return bool(data)

    def _is_steady(self) -> bool:
        return self.report.state != "starting" and time.monotonic() - self._ready_s > STEADY_S

    def kill_if_hung(self) -> None:
        now_s, limit_s = time.monotonic(), self.vertex.settings.hang_s
        if self.report.state == "starting":
            limit_s = max(limit_s, 6 * limit_s if self.was_ready else START_S)
        if self.process and now_s > min(self._heard_s + limit_s, self._finish_by_s or now_s):
            log.warning("%s has hung, and is killed.", self.name)
            self._heard_s, self._finish_by_s = now_s, self._finish_by_s and now_s + FINISH_S
            self.process.kill()

    def bury(self) -> None:
        """The process has ended. Either that is final, or a restart is planned."""
        process, self.process = self.process, None
        assert process
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        process.kill()
        process.communicate()
        code = process.returncode
        how = f"died of {signal.strsignal(-code)}" if code < 0 else f"exited with status {code}"
        if self.report.state == "failed":
            self.state, self.detail = "failed", self.report.detail
        elif self.report.state == "finished":
            self.state = "failed" if self._faulty else "finished"
        elif self._finish_by_s or isinstance(self.vertex.settings, Viewer):
            calm = code in (0, -signal.SIGTERM) and not self._faulty
            self.state, self.detail = ("finished", "") if calm else ("failed", how)
            if code < 0 and not calm:
                log.warning("%s %s.", self.name, how)
        else:
            self._plan_restart(how)
            self._faulty |= code > 0 or self.state == "crash loop"

    def _plan_restart(self, how: str) -> None:
        self._short_lives = 1 if self._is_steady() else self._short_lives + 1
        backoff_s = min(FIRST_BACKOFF_S * 2 ** min(self._short_lives - 1, 20), LAST_BACKOFF_S)
        self.start_at_s = time.monotonic() + backoff_s
        resume = self.report.playback or self.wiring.resume
        self.wiring = replace(self.wiring, restarts=self.wiring.restarts + 1, resume=resume)
        self.state = "crash loop" if self._short_lives >= CRASH_LOOP else "restarting"
        self.detail = how
        looping = f" CRASH LOOP: {self._short_lives} short lives in a row." * (
            self.state == "crash loop"
        )
        log.warning("%s %s.%s Restarting it in %g s.", self.name, how, looping, backoff_s)

    def status(self) -> NodeStatus:
        import psutil  # only now, to keep it off the way to the first frame

        memory_bytes, live = 0, self.process is not None
        if self.process:
            with suppress(psutil.Error):
                memory_bytes = psutil.Process(self.process.pid).memory_info().rss
        receives = bool(self.vertex.upstream or self.vertex.connect)
        p50, p99 = (live and receives and self.report.latency_ms) or (None, None)
        return NodeStatus(
            name=self.name,
            type=self.vertex.settings.type,
            sensor=self.wiring.sensor,
            state=self.state,
            detail=self.detail,
            pid=self.process.pid if self.process else None,
            frames=self.count("received" if receives else "sent"),
            drops=self.count("missed"),
            malformed=self.count("malformed"),
            restarts=self.wiring.restarts,
            rate_hz=round(self.report.rate_hz * live, 2),
            latency_p50_ms=p50,
            latency_p99_ms=p99,
            memory_bytes=memory_bytes,
        )
