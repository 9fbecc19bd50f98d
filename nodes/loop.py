"""The run loop that all nodes share: sockets, pacing, counting and stopping."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import IO, Any

import msgspec

from clearecho.nodes.settings import Report, Wiring
from clearecho.stream.bus.publisher import Publisher
from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.messages import Frame

WAKE_S = 0.25  # the longest that a node waits before it looks whether it should stop


class Node:
    """One process's place in the chain.

    A node subscribes only when it can work and its own readers are there. So readiness spreads
    upstream, and the source's first frame reaches the end of the chain.
    """

    def __init__(self, name: str, wiring: Wiring, reports: IO[bytes] | None = None) -> None:
        self.name, self.wiring = name, wiring
        self.stopping = False
        self.state = "running"
        self._reports = reports
        self._stack = ExitStack()
        self._input: Subscriber[Any] | None = None
        self._output: Publisher | None = None

    def stop(self) -> None:
        self.stopping = True

    def set_state(self, state: str) -> None:
        """Either "running", or "down: " and the reason."""
        self.state = state

    def publisher(self, topic: str, *, main: bool = True) -> Publisher:
        """Open an output. The main one serves this node's readers, and waits for them."""
        publisher = Publisher(
            topic,
            bus=self.wiring.bus,
            readers=self.wiring.readers if main else (),
            lossless=self.wiring.lossless,
            stopped=lambda: self.stopping,
        )
        self._stack.enter_context(publisher)
        self._stack.callback(publisher.end)
        if main:
            self._output = publisher
            self.ready()
            publisher.wait_for_readers()
        return publisher

    def ready(self) -> None:
        """Say that set-up is over."""
        gc.freeze()  # a collection that walked everything imported would hold up a frame
        gc.enable()
        self._report()

    def frames(self, topic: str) -> Iterator[Any]:
        """Every frame of a topic, to its end. Yields None now and then while none comes."""
        subscriber: Subscriber[Any] = Subscriber(
            topic, "every", bus=self.wiring.bus, reader=self.name
        )
        self._input = self._stack.enter_context(subscriber)
        while not (self.stopping or subscriber.ended):
            yield subscriber.receive(WAKE_S)
        subscriber.close()

    def relay(self, topic: str, process: Callable[[Any], Frame], output_topic: str) -> None:
        """Publish what `process` makes of every frame of `topic`."""
        send = self.publisher(output_topic).send
        for frame in self.frames(topic):
            if frame is not None:
                send(process(frame))

    def pacer(self, speed: float | None) -> Callable[[float], bool]:
        """A function that waits until a time of the stream is due, and says whether to go on.

        Every wait is against one origin, so that lateness never adds up.
        """
        origin_s = time.monotonic()

        def wait(time_s: float) -> bool:
            while speed and not self.stopping:
                left_s = origin_s + time_s / speed - time.monotonic()
                if left_s <= 0:
                    break
                time.sleep(min(left_s, WAKE_S))
            return not self.stopping

        return wait

    def _report(self) -> None:
        report = Report(sent=self._output.sent if self._output else 0)
        if source := self._input:
            report.received, report.missed = source.received, source.missed
            report.malformed = source.malformed
        if self._reports:
            with suppress(BrokenPipeError):  # the launcher has died, and we are about to follow
                self._reports.write(msgspec.json.encode(report) + b"\n")
                self._reports.flush()

    def __enter__(self) -> "Node":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        self._report()
