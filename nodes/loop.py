"""The run loop that all nodes share: sockets, pacing, orders, health and stopping."""

import gc
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from clearecho.nodes.meter import Meter
from clearecho.nodes.placement import Placement
from clearecho.nodes.protocol import Finish, Order, Proceed, Report, Steer, Wiring
from clearecho.nodes.settings import NodeSettings
from clearecho.stream.bus.mailbox import MAILBOX_MESSAGES
from clearecho.stream.bus.publisher import Publisher
from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.control import PlaybackCommand
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Frame

WAKE_S = 0.2  # the longest that a node waits before it looks whether it should stop
REJOIN_S = 1.0  # the longest that a restarted live node waits for a busy reader
REPORT_NS = 500_000_000
# A report would hold up the frame that was just sent on, so it waits a while for a lull.
LULL_S, PATIENCE_NS = 0.002, 100_000_000


class Node:
    """One process's place in the chain.

    A node subscribes only when it can work and its own readers are there. So readiness spreads
    upstream, and the source's first frame reaches the end of the chain. The stream's end spreads
    downstream. A node that crashes or is killed ends nothing: it will be restarted.
    """

    def __init__(
        self, settings: NodeSettings, wiring: Wiring, orders: deque[bytes], report_pipe: int | None
    ) -> None:
        self.name, self.wiring = wiring.name or settings.type, wiring
        self.controls = wiring.controls
        self.commands: deque[PlaybackCommand] = deque()
        self.report, self.meter = Report(), Meter()
        self.input: Subscriber[Any] | None = None
        self.output: Publisher | None = None
        self._takes, self._gives = wiring.input or settings.takes, wiring.output or settings.gives
        self._orders, self._report_pipe = orders, report_pipe
        self._interrupted = self._finishing = self._impatient = False
        self._report_at_ns = 0
        self._backlog = MAILBOX_MESSAGES  # how many more frames it may take once told to finish
        self._placement = Placement(wiring.core)
        self._stack = ExitStack()
        if report_pipe is not None:
            os.set_blocking(report_pipe, False)  # a suspended supervisor must not hold us up

    def interrupt(self) -> None:
        """On a signal. Only a source that runs alone takes it for the end of the stream."""
        if self._report_pipe is None and not self._takes:
            self._finishing = True
        else:
            self._interrupted = True

    def should_stop(self) -> bool:
        """Call this at least every second: it also takes orders, and shows that we are alive."""
        while self._orders:
            match order := msgspec.json.decode(self._orders.popleft(), type=Order):
                case Finish():
                    self._finishing = True
                case Proceed():
                    self._impatient = True
                case Steer():
                    self.controls = order.controls
                case _:
                    self.commands.append(order)
        if time.monotonic_ns() >= self._report_at_ns + PATIENCE_NS:
            self.tell()
        return self._interrupted or self._finishing

    def ready(self) -> None:
        """Say that set-up is over."""
        if self.report.state == "starting":
            gc.freeze()  # a collection that walked everything imported would hold up a frame
            gc.enable()
            self.set_state("running")

    def set_state(self, state: str) -> None:
        """Either "running", or "down: " and the reason."""
        kind, _, detail = state.partition(": ")
        self.report.detail = detail[:500]
        self.report.state = "down" if kind == "down" else "running"
        self.tell()

    def publisher(self, topic: str | None = None) -> Publisher:
        """This node's output, once its readers are there. Or, by its name, a side topic."""
        if topic is None and self.output:
            return self.output
        name = topic or self._gives
        if name is None:
            raise UserError(f"{self.name} has no output. Give it `publishes` in the launch file.")
        publisher = Publisher(
            name,
            bus=self.wiring.bus,
            readers=() if topic else self.wiring.readers,
            lossless=self.wiring.lossless,
            stopped=self.should_stop,
        )
        self._stack.enter_context(publisher)
        self._stack.push(lambda error, *_: None if error or self._interrupted else publisher.end())
        if topic is None:
            self.output = publisher
            self.ready()
            live_again = self.wiring.restarts and not self.wiring.lossless
            until_s = time.monotonic() + (REJOIN_S if live_again else math.inf)
            publisher.wait_for_readers(lambda: self._impatient or time.monotonic() > until_s)
        return publisher

    def publish(self, frame: Frame) -> None:
        """Send a frame. A source's frames get the time and the operator's changes here."""
        output = self.output or self.publisher()
        if self._takes:
            output.send(frame)
            return
        now_ns = time.monotonic_ns()
        header = replace(frame.header.under(self.controls), monotonic_ns=now_ns)
        output.send(replace(frame, header=header))
        if not header.preroll:
            self.meter.add(header, now_ns)

    def frames(self, *, idle: bool = False) -> Iterator[Any]:
        """The frames yet to come, to the input's end. With `idle`, also None while none comes."""
        if self._takes is None:
            raise UserError(f"{self.name} has no input. Give it `input` in the launch file.")
        if self._gives:
            self.publisher()
        wiring = self.wiring
        subscriber = self.input = self.input or self._stack.enter_context(
            Subscriber(
                self._takes, "every", bus=wiring.bus, connect=wiring.connect, reader=self.name
            )
        )
        self.ready()
        wait_s = WAKE_S
        while self._backlog and not (self._interrupted or subscriber.ended):
            frame = subscriber.receive(0 if self._finishing else wait_s)
            if self._finishing:
                self._backlog = 0 if frame is None else self._backlog - 1
            if frame is not None or idle:
                yield frame
            now_ns = time.monotonic_ns()
            if frame is not None and not frame.header.preroll:
                self.meter.add(frame.header, now_ns)
                self._placement.observe(now_ns - frame.header.monotonic_ns, now_ns)
            if frame is None and now_ns >= self._report_at_ns:
                self.tell()
            if self._orders or now_ns >= self._report_at_ns:
                self.should_stop()
            wait_s = LULL_S if now_ns >= self._report_at_ns else WAKE_S
        subscriber.close()

    def sleep_until(self, due_s: float) -> bool:
        """Wait for a time on the monotonic clock. False if the node should stop instead."""
        while not self.should_stop():
            left_s = due_s - time.monotonic()
            if left_s > 2 * LULL_S and time.monotonic_ns() >= self._report_at_ns:
                time.sleep(LULL_S)
                self.tell()
            elif left_s <= WAKE_S:
                if left_s > 0:
                    time.sleep(left_s)
                now_ns = time.monotonic_ns()
                self._placement.observe(now_ns - round(due_s * 1e9), now_ns)
                return True
            else:
                time.sleep(WAKE_S)
        return False

    def pacer(self, speed: float | None) -> Callable[[float], bool]:
        """A function that waits until a time of the stream is due, and says whether to go on.

        Every wait is against one origin, so that lateness never adds up.
        """
        origin_s = time.monotonic()
        return lambda time_s: self.sleep_until(origin_s + (time_s / speed if speed else 0))

    def tell(self) -> None:
        """Bring the report up to date, and send it."""
        now_ns, report = time.monotonic_ns(), self.report
        # All nodes report at the same moments, so the supervisor wakes once for them all.
        self._report_at_ns = (now_ns // REPORT_NS + 1) * REPORT_NS
        self.meter.fill(report, now_ns)
        self._placement.observe_rate(self.meter.latest_rate_hz)
        if output := self.output:
            report.sent = output.sent
        if source := self.input:
            report.received, report.missed = source.received, source.missed
            report.malformed = source.malformed
        if self._report_pipe is not None:
            with suppress(BlockingIOError, BrokenPipeError):  # one write this short is never torn
                os.write(self._report_pipe, msgspec.json.encode(report) + b"\n")

    def __enter__(self) -> "Node":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: object
    ) -> None:
        self.tell()
        self._stack.__exit__(kind, error, None)
        self.report.total_latency_ms = self.meter.total_ms()
        if isinstance(error, UserError):
            self.report.state, self.report.detail = "failed", str(error)[:500]
        elif not (error or self._interrupted):
            self.report.state = "finished"
        self.tell()
