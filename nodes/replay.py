"""Publishes a recording's frames on `raw` with their recorded timing, and obeys the operator."""

import secrets
import time

from msgspec.structs import replace

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Replay
from clearecho.stream import control
from clearecho.stream.errors import UserError, log
from clearecho.stream.recording.reader import open_recording

LISTEN_S = 0.03  # the longest that a command waits
LONG_PAUSE_S = 10.0  # where the source was off for longer than this, the replay does not wait
LOOP_PAUSE_S = 0.1


def run(settings: Replay, node: Node) -> None:
    player = _Player(settings, node)
    node.publisher()
    player.seek(node.wiring.resume.time_s if node.wiring.resume else settings.start_s)
    while not node.should_stop() and player.work():
        pass


class _Player:
    def __init__(self, settings: Replay, node: Node) -> None:
        self._settings, self._node = settings, node
        self._recording = open_recording(settings.recording)
        if settings.start_s > self._recording.duration_s:
            raise UserError(
                f"{settings.recording} lasts only {self._recording.duration_s:.1f} s. "
                "Give an earlier --start."
            )
        self._speed, self._loop, self._paused = settings.speed, settings.loop, False
        if before := node.wiring.resume:
            self._speed, self._loop, self._paused = before.speed, before.loop, before.paused
        self._controls = node.controls
        self._steps = 0  # frames to send at once, paused or not

    def seek(self, time_s: float) -> None:
        self._time_s = min(time_s, self._recording.duration_s)
        self._pass = secrets.token_hex(4)  # a new run id, so that every node starts afresh
        self._frames = self._recording.play(self._time_s, self._node.wiring.imaging)
        self._next = next(self._frames, None)
        self._steps = 1

    def work(self) -> bool:
        """Do the next small thing. False once the replay is over."""
        node = self._node
        if node.commands or node.controls != self._controls:
            self._obey()
        frame = self._next
        if frame is None:
            return self._at_end()
        header = frame.header
        if not header.preroll:
            if header.time_s - self._time_s > LONG_PAUSE_S:
                log.info(
                    "Skipping %.0f s in which the source was off.", header.time_s - self._time_s
                )
                self._steps = self._steps or int(not self._paused)
            if self._steps:
                self._steps -= 1
                self._anchor(header.time_s)
            elif not self._is_due(header.time_s):
                return True
            self._time_s = header.time_s
        run_id = f"{self._pass}-{header.run_id}"[:64]
        node.publish(replace(frame, header=replace(header, run_id=run_id, timed=True)))
        self._describe()
        self._next = next(self._frames, None)
        return True

    def _anchor(self, time_s: float) -> None:
        """Every later frame is timed from this one origin, so that lateness never adds up."""
        self._origin_s, self._anchor_s = time_s, time.monotonic()

    def _is_due(self, time_s: float) -> bool:
        if not (self._paused or self._speed):
            return True
        due_s = self._anchor_s + (time_s - self._origin_s) / (self._speed or 1)
        if self._paused or due_s - time.monotonic() > LISTEN_S:
            time.sleep(LISTEN_S)
            return False
        return self._node.sleep_until(due_s)

    def _at_end(self) -> bool:
        self._steps = 0
        if self._loop and not self._paused:
            self._node.pacer(self._speed)(LOOP_PAUSE_S)
            self.seek(self._settings.start_s)
        elif self._paused or self._settings.hold:
            self._paused = True
            self._describe()
            time.sleep(LISTEN_S)
        else:
            return False
        return True

    def _obey(self) -> None:
        node = self._node
        if node.controls != self._controls:
            self._controls = node.controls
            if self._paused:  # show the same frame again, with the change
                self.seek(self._time_s)
        while node.commands:
            match command := node.commands.popleft():
                case control.Pause():
                    self._paused = command.on
                    if self._next is None and not command.on and self._settings.hold:
                        self.seek(0)
                case control.Seek():
                    self.seek(command.time_s)
                case control.Step() if command.frames >= 0:
                    self._paused, self._steps = True, self._steps + command.frames
                case control.Step():
                    self._paused = True
                    for _ in range(-command.frames):
                        self._time_s = self._recording.time_before(self._time_s)
                    self.seek(self._time_s)
                case control.SetSpeed():
                    self._speed = command.speed
                case control.Loop():
                    self._loop = command.on
        self._anchor(self._time_s)
        self._describe()

    def _describe(self) -> None:
        report = self._node.report
        before, report.playback = (
            report.playback,
            control.Playback(
                time_s=self._time_s,
                duration_s=max(self._time_s, self._recording.duration_s),
                paused=self._paused,
                speed=self._speed,
                loop=self._loop,
            ),
        )
        if before is None or (before != report.playback and (self._paused or before.paused)):
            self._node.tell()
