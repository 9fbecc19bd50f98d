"""Publishes a Walabot's frames on `raw`, and reconnects whenever it goes down."""

import time
from collections import deque
from contextlib import suppress

from clearecho.hw.calibration.store import calibration_for
from clearecho.hw.walabot.change import SCANS, background_changed
from clearecho.hw.walabot.errors import SensorError
from clearecho.hw.walabot.sensor import Sensor
from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Walabot
from clearecho.stream.errors import log
from clearecho.stream.messages import Raw, Stamper, Tones

FIRST_RETRY_S, LAST_RETRY_S = 0.25, 8.0
STEADY_FRAMES = 10  # a connection that gave this many starts the backoff afresh


def run(settings: Walabot, node: Node) -> None:
    capture = _Capture(settings, node)
    retry_s, told = FIRST_RETRY_S, None
    with suppress(InterruptedError):
        while not node.should_stop():
            sent_before = capture.sent
            try:
                with Sensor(settings.device, node.should_stop) as sensor:
                    capture.stream(sensor)
                    return
            except SensorError as error:
                if not (capture.sent or (settings.wait_for_device and error.may_pass)):
                    raise
                if error.cause != told or capture.sent > sent_before:
                    log.warning("The sensor is down, and will be tried again. %s", error)
                    node.set_state(f"down: {error.cause}")
                told = error.cause
            if capture.sent - sent_before >= STEADY_FRAMES:
                retry_s = FIRST_RETRY_S
            node.pacer(1.0)(retry_s)
            retry_s = min(2 * retry_s, LAST_RETRY_S)


class _Capture:
    """What lasts from one connection to the next."""

    def __init__(self, settings: Walabot, node: Node) -> None:
        self._settings, self._node = settings, node
        # Opening the output waits for the rest of the chain. A missing device is told before
        # that, unless it is to be waited for.
        if settings.wait_for_device:
            node.publisher()
        self._stamper = Stamper(node.name, "live")
        self._start_s = 0.0
        self._recent: deque[Tones] = deque(maxlen=SCANS)
        self._last: Raw | None = None

    @property
    def sent(self) -> int:
        return self._node.output.sent if self._node.output else 0

    def stream(self, sensor: Sensor) -> None:
        """Publish until the run is over, or the sensor fails."""
        settings, node, array = self._settings, self._node, sensor.info.array
        log.info("Connected to %s.", sensor.info)
        calibration = calibration_for(sensor.info, settings.device.profile, settings.calibration)
        raw = node.publisher()
        if self._last is None:
            self._start_s = time.monotonic()
        elif self._last.array != array or self._sees_another_room(sensor):
            log.info("The static echoes have changed, so the background is learned anew.")
            self._stamper = Stamper(node.name, "live")
            self._recent.clear()
        node.set_state("running")

        wait, origin_s, due_s = node.pacer(1.0), time.monotonic(), 0.0
        while raw.sent != settings.frames and wait(due_s):
            tones = sensor.tones()
            header = self._stamper.stamp(time.monotonic() - self._start_s)
            self._last = Raw(header=header, array=array, tones=tones, calibration=calibration)
            node.publish(self._last)
            self._recent.append(tones)
            # Time that a slow scan lost is not made up for with a burst.
            due_s = max(due_s + 1 / settings.rate_hz, time.monotonic() - origin_s)

    def _sees_another_room(self, sensor: Sensor) -> bool:
        scans = [sensor.tones() for _ in range(SCANS)]
        return not self._recent or background_changed(self._recent, scans)
