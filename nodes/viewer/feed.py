"""The newest frame of one sensor, with what the other topics say about the same instant."""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.messages import Denoised, Frame, Signature

NEAR_S = 0.5  # a message further than this from the frame says nothing about it
KEPT = 8


class Moment(NamedTuple):
    frame: Denoised
    beside: Mapping[str, Any]  # by topic; one that has nothing on this instant is left out


class Feed:
    """Every input is "latest", so nothing queues here and no publisher waits for us."""

    def __init__(self, bus: str, connect: str | None, topics: Iterable[str]) -> None:
        self.moment: Moment | None = None
        self._frames: Subscriber[Denoised] = Subscriber(
            "denoised", "latest", bus=bus, connect=connect
        )
        self._others: list[tuple[Subscriber[Frame], deque[Frame]]] = [
            (Subscriber(topic, "latest", bus=bus, connect=connect), deque(maxlen=KEPT))
            for topic in topics
        ]

    def poll(self) -> Moment | None:
        """The moment, if it has changed. This never waits."""
        last = self.moment
        frame = self._frames.receive(0) or (last and last.frame)
        for subscriber, recent in self._others:
            if message := subscriber.receive(0):
                recent.append(message)
                if isinstance(message, Signature) and not _has_imager(frame, message):
                    frame = _without_images(message)
        beside = {}
        for subscriber, recent in self._others:
            if frame and (nearest := _nearest(recent, frame)):
                beside[subscriber.topic] = nearest
        if frame is None:
            return None
        if last and last.frame is frame and all(last.beside.get(t) is beside[t] for t in beside):
            return None
        self.moment = Moment(frame, beside)
        return self.moment

    def close(self) -> None:
        self._frames.close()
        for subscriber, _ in self._others:
            subscriber.close()


def _has_imager(frame: Denoised | None, signature: Signature) -> bool:
    return bool(frame and frame.range_step_m and frame.header.run_id == signature.header.run_id)


def _without_images(signature: Signature) -> Denoised:
    """The frame of a chain that makes only signatures. It has no ranges, and so no range step."""
    nothing = np.zeros(1, np.float32)
    return Denoised(
        header=signature.header,
        first_range_m=0,
        range_step_m=0,
        range_profile=nothing,
        note="signatures only",
    )


def _nearest(messages: Iterable[Frame], frame: Frame) -> Frame | None:
    def apart_s(message: Frame) -> float:
        return abs(message.header.time_s - frame.header.time_s)

    of_run = (message for message in messages if message.header.run_id == frame.header.run_id)
    nearest = min(of_run, key=apart_s, default=None)
    return nearest if nearest and apart_s(nearest) <= NEAR_S else None
