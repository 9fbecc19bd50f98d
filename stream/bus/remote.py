"""A subscriber's link to a topic on another host, through that host's gateway."""

import math
import time
from collections import deque
from contextlib import suppress

import msgspec
import zmq
from msgspec.structs import replace

from clearecho.stream.bus.keys import Gateway
from clearecho.stream.bus.requests import REMOTE_QUEUE, dealer, no_answer
from clearecho.stream.control import Reply, Watch
from clearecho.stream.errors import UserError, log
from clearecho.stream.messages import Header

WATCH_S = 0.5
SILENCE_S = 3.0  # after this long the connection is made anew, and the gateway forgets us
MAX_ROUND_TRIP_NS = 10_000_000  # on a slower link, latency is too uncertain to show
FRAME_START = b"\x92"  # frames are msgpack pairs, and replies are maps


class RemoteLink:
    def __init__(self, connect: str, topic: str, *, latest: bool) -> None:
        self._connect, self._topic, self._latest = connect, topic, latest
        self._gateway = Gateway.parse(connect)
        self._socket = dealer(self._gateway)
        self._heard_s, self._watched_s = time.monotonic(), -math.inf
        self._complained = False
        # From each recent Watch: the gateway's clock less ours at sending, and the round trip.
        self._clock_ns: deque[tuple[int, int]] = deque(maxlen=16)

    def read(self, timeout_s: float | None) -> bytes | None:
        deadline_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while True:
            self._keep_up()
            left_s = max(0.0, deadline_s - time.monotonic())
            frame = None
            if self._socket.poll(math.ceil(1000 * min(left_s, WATCH_S))):
                frame = self._take()
            for _ in range(REMOTE_QUEUE if self._latest else 0):
                if not self._socket.poll(0):
                    break
                frame = self._take() or frame
            if frame or not left_s:
                return frame

    def on_our_clock(self, header: Header) -> Header:
        """The header with its sending time on this host's clock: never later than it was, and
        earlier by at most a round trip."""
        offset_ns, round_trip_ns = map(min, zip(*self._clock_ns, strict=True))
        timed = header.timed and round_trip_ns <= MAX_ROUND_TRIP_NS
        sent_ns = min(max(0, header.monotonic_ns - offset_ns), time.monotonic_ns())
        return replace(header, monotonic_ns=sent_ns, timed=timed)

    def _keep_up(self) -> None:
        now_s = time.monotonic()
        if now_s - self._heard_s > SILENCE_S:
            # Silence is our own doing if we were not called, and so sent no Watch.
            if not self._complained and now_s - self._watched_s < SILENCE_S:
                log.warning("The gateway is silent. %s", no_answer(self._connect, ""))
                self._complained = True
            self._socket.close()
            self._socket = dealer(self._gateway)
            self._clock_ns.clear()
            self._heard_s, self._watched_s = now_s, -math.inf
        if now_s - self._watched_s >= WATCH_S:
            self._watched_s = now_s
            watch = Watch(
                sensor=self._gateway.sensor, topic=self._topic, sent_ns=time.monotonic_ns()
            )
            with suppress(zmq.Again):
                self._socket.send(msgspec.msgpack.encode(watch), zmq.DONTWAIT)

    def _take(self) -> bytes | None:
        """The next message if it is a frame. A reply is dealt with here."""
        data = self._socket.recv()
        self._heard_s, self._complained = time.monotonic(), False
        if not data.startswith(FRAME_START):
            with suppress(ValueError):  # what is neither goes on, to be counted as malformed
                reply = msgspec.msgpack.decode(data, type=Reply)
                if reply.clock_ns is None:
                    raise UserError(f"{self._gateway.host} refuses: {reply.error}")
                sent_ns, theirs_ns = reply.clock_ns
                self._clock_ns.append((theirs_ns - sent_ns, time.monotonic_ns() - sent_ns))
                return None
        return data if self._clock_ns else None

    def close(self) -> None:
        self._socket.close()
