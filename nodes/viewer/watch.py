"""What the window knows of the chain that it watches. None of it needs Qt."""

import time
from collections import deque
from collections.abc import Sequence
from statistics import median

from msgspec.structs import replace

from clearecho.nodes.viewer.feed import Feed, Moment
from clearecho.nodes.viewer.line import Line
from clearecho.stream.bus.keys import Gateway
from clearecho.stream.control import (
    DISPLAY_GRACE_S,
    Command,
    NodeStatus,
    Playback,
    Seek,
    SensorStatus,
    Status,
    is_stale,
)
from clearecho.stream.messages import Header

RECENT_FRAMES = 60
ASK_AGAIN_S = 2.0


class Watch:
    def __init__(self, bus: str, connect: str | None, topics: Sequence[str]) -> None:
        self.bus, self.connect, self._topics = bus, connect, topics
        self._chosen = Gateway.parse(connect).sensor if connect else None
        self.feed = Feed(bus, connect, topics)
        self.line = Line(bus, connect)
        self._recent: deque[tuple[Header, float]] = deque(maxlen=RECENT_FRAMES)  # with their ages
        self._paused_s = self._asked_s = 0.0

    @property
    def status(self) -> Status | None:
        return self.line.status

    @property
    def sensor(self) -> SensorStatus | None:
        sensors = status.sensors if (status := self.status) else ()
        return next((one for one in sensors if self._chosen in (None, one.name)), None)

    @property
    def nodes(self) -> list[NodeStatus]:
        """Those that serve this sensor. Whether another window is open does not concern us."""
        status, sensor = self.status, self.sensor
        names = (None, sensor and sensor.name)
        nodes = status.nodes if status else ()
        return [node for node in nodes if node.sensor in names and node.type != "viewer"]

    @property
    def playback(self) -> Playback | None:
        return sensor.playback if (sensor := self.sensor) else None

    @property
    def may_control(self) -> bool:
        return bool((status := self.status) and status.may_control and status.sensors)

    def choose(self, sensor: SensorStatus) -> None:
        self.feed.close()
        connect = self.connect and f"{self.connect.partition('/')[0]}/{sensor.name}"
        self.feed = Feed(sensor.bus, connect, self._topics)
        self._chosen = sensor.name
        self._recent.clear()

    def send(self, command: Command) -> None:
        self.line.send(replace(command, sensor=self._chosen))

    def poll(self) -> Moment | None:
        """The newest moment, if it has not been seen."""
        sensor = self.sensor
        if sensor and sensor.playback and sensor.playback.paused and not sensor.stale:
            self._paused_s = self.line.heard_s
            due = time.monotonic() > self._asked_s + ASK_AGAIN_S
            if self.feed.moment is None and self.may_control and due:
                self._asked_s = time.monotonic()
                self.send(Seek(time_s=sensor.playback.time_s))  # we joined after its last frame
        moment = self.feed.poll()
        if moment and not (self._recent and self._recent[-1][0] is moment.frame.header):
            header = moment.frame.header
            if self._recent and self._recent[-1][0].run_id != header.run_id:
                self._recent.clear()
            self._recent.append((header, header.age_s))
        return moment

    def silent_s(self) -> float | None:
        """For how long there has been no fresh frame, if that is too long. A pause is no fault."""
        if not self._recent:
            return None
        silent_s = min(self._recent[-1][0].age_s, time.monotonic() - self._paused_s)
        playback = self.playback
        speed = playback.speed if playback and playback.speed and not playback.paused else 1
        return silent_s if is_stale(silent_s * min(speed, 1), DISPLAY_GRACE_S) else None

    def rate_hz(self) -> float | None:
        """Of the source, which may send more frames than are drawn."""
        if len(self._recent) < 2:
            return None
        (first, _), (last, _) = self._recent[0], self._recent[-1]
        elapsed_ns = last.monotonic_ns - first.monotonic_ns
        return 1e9 * (last.sequence - first.sequence) / elapsed_ns if elapsed_ns > 0 else None

    def latency_s(self) -> float | None:
        """From the source to this window."""
        timed = self._recent and self._recent[-1][0].timed
        return median(age_s for _, age_s in self._recent) if timed else None

    def close(self) -> None:
        self.feed.close()
        self.line.close()
