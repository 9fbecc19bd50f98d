"""The receiving end of a topic."""

import time
from collections.abc import Iterator
from typing import Any, Generic, Literal, cast

from msgspec.structs import replace

from clearecho.stream.bus.address import DEFAULT_BUS
from clearecho.stream.bus.local import LocalLink
from clearecho.stream.bus.mailbox import Inbox
from clearecho.stream.bus.remote import RemoteLink
from clearecho.stream.bus.requests import no_answer
from clearecho.stream.codec import MalformedError, decode
from clearecho.stream.errors import UserError, log
from clearecho.stream.gaps import GapCounter
from clearecho.stream.messages import TOPICS, End, FrameT

Policy = Literal["latest", "every"]


class Subscriber(Generic[FrameT]):
    """Receives one topic's frames, and counts those that it missed or had to drop.

    "latest" skips to the newest frame. "every" queues frames, up to a bound. A subscriber with
    a `reader` name is one of the chain's own, which the publisher waits for. With `connect`,
    the topic is another host's.
    """

    def __init__(
        self,
        topic: str,
        policy: Policy,
        *,
        bus: str = DEFAULT_BUS,
        connect: str | None = None,
        reader: str | None = None,
    ) -> None:
        kind = topic.partition(".")[0]  # a second publisher of a kind adds its name
        if kind not in TOPICS:
            raise UserError(f"There is no topic {topic!r}. Choose from: {', '.join(TOPICS)}.")
        if policy not in ("latest", "every"):
            raise UserError(f"There is no policy {policy!r}. Choose 'latest' or 'every'.")
        self.topic = topic
        self.received = self.malformed = 0
        self.ended: End | None = None
        self._types = TOPICS[kind]
        self._wants_preroll = reader is not None
        self._gaps = GapCounter()
        latest = policy == "latest"
        self._remote = RemoteLink(connect, topic, latest=latest) if connect else None
        self._link = self._remote or (
            Inbox(bus, topic, reader) if reader else LocalLink(bus, topic, latest=latest)
        )

    @property
    def missed(self) -> int:
        return self._gaps.missing

    def receive(self, timeout_s: float | None = None) -> FrameT | None:
        """The next frame. None means that time ran out, or a message was dropped, or `ended`."""
        data = self._link.read(timeout_s)
        if data is None:
            return None
        try:
            message = decode(data)
            if type(message) not in self._types and type(message) is not End:
                raise MalformedError(f"a {type(message).__name__} does not belong there")
        except MalformedError as error:
            self.malformed += 1
            if self.malformed.bit_count() == 1:  # the 1st, 2nd, 4th...: no flood fills the log
                count, reason = self.malformed, str(error)[:200]
                log.warning("Dropped malformed message %d on %s: %r", count, self.topic, reason)
            return None

        if isinstance(message, End):
            if not self._remote:  # another host's chain may come back
                self.ended = message
            if message.last:
                self._gaps.see(message.last, arrived=False)
            return None
        self.ended = None
        if self._remote:
            message = replace(message, header=self._remote.on_our_clock(message.header))
        if not message.header.preroll:
            self._gaps.see(message.header)
            self.received += 1
        elif not self._wants_preroll:
            return None
        return cast("FrameT", message)

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> "Subscriber[FrameT]":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def subscribe(
    topic: str = "denoised",
    *,
    policy: Policy = "latest",
    bus: str = DEFAULT_BUS,
    connect: str | None = None,
    timeout_s: float | None = 30.0,
) -> Iterator[Any]:
    """The frames of a running chain, until its source ends.

    Raises TimeoutError when no frame comes for `timeout_s`; None waits for ever.
    """
    subscriber: Subscriber[Any] = Subscriber(topic, policy, bus=bus, connect=connect)

    def frames() -> Iterator[Any]:
        with subscriber:
            since = time.monotonic()
            while not subscriber.ended:
                if timeout_s is not None and time.monotonic() - since > timeout_s:
                    raise TimeoutError(
                        f"No {topic} frame came for {timeout_s:g} s. " + no_answer(connect, bus)
                    )
                if (frame := subscriber.receive(0.1)) is not None:
                    yield frame
                    since = time.monotonic()

    return frames()
