"""The receiving end of a topic."""

import time
from collections.abc import Iterator
from typing import Any, Generic, Literal, cast, overload

import zmq

from clearecho.stream.bus import CREDIT, CREDIT_MESSAGES, QUEUE_MESSAGES, READER, SUBSCRIBE
from clearecho.stream.bus.address import DEFAULT_BUS, endpoint
from clearecho.stream.codec import MAX_MESSAGE_BYTES, MalformedError, decode
from clearecho.stream.errors import UserError, log
from clearecho.stream.messages import TOPICS, Denoised, End, FrameT

Policy = Literal["latest", "every"]
RECONNECT_MS = 20


class Subscriber(Generic[FrameT]):
    """Receives one topic's frames, and counts those that it missed or had to drop.

    "latest" skips to the newest frame. "every" queues frames, up to a bound. A subscriber with
    a `reader` name is one of the chain's own, which the publisher waits for.
    """

    def __init__(
        self, topic: str, policy: Policy, *, bus: str = DEFAULT_BUS, reader: str | None = None
    ) -> None:
        if topic not in TOPICS:
            raise UserError(f"There is no topic {topic!r}. Choose from: {', '.join(TOPICS)}.")
        if policy not in ("latest", "every"):
            raise UserError(f"There is no policy {policy!r}. Choose 'latest' or 'every'.")
        address = endpoint(bus, topic)
        self.topic = topic
        self.received = self.missed = self.malformed = 0
        self.ended = False
        self._types = TOPICS[topic]
        self._name = None if reader is None else READER + reader.encode()
        self._run_id, self._next_sequence = "", 0
        self._timeout_s: float | None = None

        context: zmq.SyncContext = zmq.Context.instance()
        self._socket = context.socket(zmq.XSUB if reader else zmq.SUB)
        self._socket.linger = 0
        self._socket.rcvhwm = QUEUE_MESSAGES
        self._socket.maxmsgsize = MAX_MESSAGE_BYTES
        self._socket.reconnect_ivl = RECONNECT_MS
        self._socket.conflate = policy == "latest" and not reader
        self._socket.connect(address)
        if self._name:
            self._socket.send(SUBSCRIBE)
            self._socket.send(SUBSCRIBE + self._name)
        else:
            self._socket.subscribe(b"")

    def receive(self, timeout_s: float | None = None) -> FrameT | None:
        """The next frame. None means that time ran out, or a message was dropped, or `ended`."""
        if timeout_s != self._timeout_s:
            self._socket.rcvtimeo = -1 if timeout_s is None else round(timeout_s * 1000)
            self._timeout_s = timeout_s
        try:
            data = self._socket.recv()
        except zmq.Again:
            return None
        try:
            message = decode(data)
        except MalformedError as error:
            self._drop(str(error))
            return None
        self.ended = isinstance(message, End)
        if isinstance(message, End):
            return None
        if type(message) not in self._types:
            self._drop(f"a {type(message).__name__} does not belong there")
            return None

        header = message.header
        if header.run_id == self._run_id and header.sequence > self._next_sequence:
            self.missed += header.sequence - self._next_sequence
        self._run_id, self._next_sequence = header.run_id, header.sequence + 1
        self.received += 1
        self._give_credit()
        return cast("FrameT", message)

    def _drop(self, reason: str) -> None:
        self.malformed += 1
        if self.malformed.bit_count() == 1:  # the 1st, 2nd, 4th...: a flood can't fill the log
            log.warning(
                "Dropped malformed message %d on %s: %r", self.malformed, self.topic, reason
            )
        self._give_credit()

    def _give_credit(self) -> None:
        if self._name and (self.received + self.malformed) % CREDIT_MESSAGES == 0:
            self._socket.send(CREDIT + self._name)

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> "Subscriber[FrameT]":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@overload
def subscribe(
    topic: Literal["denoised"] = ...,
    *,
    policy: Policy = ...,
    bus: str = ...,
    timeout_s: float | None = ...,
) -> Iterator[Denoised]: ...
@overload
def subscribe(
    topic: str, *, policy: Policy = ..., bus: str = ..., timeout_s: float | None = ...
) -> Iterator[Any]: ...
def subscribe(
    topic: str = "denoised",
    *,
    policy: Policy = "latest",
    bus: str = DEFAULT_BUS,
    timeout_s: float | None = 30.0,
) -> Iterator[Any]:
    """The frames of a running chain, until its source ends.

    Raises TimeoutError when no frame comes for `timeout_s`; None waits for ever.
    """
    subscriber: Subscriber[Any] = Subscriber(topic, policy, bus=bus)

    def frames() -> Iterator[Any]:
        with subscriber:
            since = time.monotonic()
            while not subscriber.ended:
                if timeout_s is not None and time.monotonic() - since > timeout_s:
                    raise TimeoutError(
                        f"No {topic} frame came on the bus {bus!r} for {timeout_s:g} s. "
                        "Is `clearecho run` running?"
                    )
                if (frame := subscriber.receive(0.1)) is not None:
                    yield frame
                    since = time.monotonic()

    return frames()
