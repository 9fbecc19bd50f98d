"""The sending end of a topic."""

import time
from collections.abc import Callable, Iterable

import zmq

from clearecho.stream.bus import (
    CREDIT,
    CREDIT_MESSAGES,
    QUEUE_MESSAGES,
    READER,
    SUBSCRIBE,
    UNSUBSCRIBE,
)
from clearecho.stream.bus.address import DEFAULT_BUS, endpoint, try_lock
from clearecho.stream.codec import encode
from clearecho.stream.errors import UserError
from clearecho.stream.messages import End, Frame, Header

# How far a lossless publisher may run ahead. ZeroMQ learns that its queue has room only half a
# queue at a time, so it would drop messages from half on.
WINDOW_MESSAGES = QUEUE_MESSAGES // 4
POLL_MS = 100
END_TIMEOUT_S = 10.0


class Publisher:
    """Owns one topic of a bus. Every wait ends early once `stopped()` is true."""

    def __init__(
        self,
        topic: str,
        *,
        bus: str = DEFAULT_BUS,
        readers: Iterable[str] = (),
        lossless: bool = False,
        stopped: Callable[[], bool] = lambda: False,
    ) -> None:
        address = endpoint(bus, topic)
        lock = try_lock(bus, topic)  # ZeroMQ would let a second bind steal the path
        if lock is None:
            raise UserError(
                f"Another process already publishes {topic!r} on the bus {bus!r}. "
                "Stop it, or choose another --bus."
            )
        self._lock = lock
        self._expected = {name.encode() for name in readers}
        self._lossless = lossless
        self._stopped = stopped
        self._progress: dict[bytes, int] = {}  # how far each connected reader is known to be
        self.sent = self._messages = 0  # the first leaves out what is only preroll
        self.last: Header | None = None
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.XPUB)
        self._socket.sndhwm = QUEUE_MESSAGES
        self._socket.linger = 300  # long enough to deliver, but a frozen viewer can't hang us
        self._socket.bind(address)

    def wait_for_readers(self, give_up: Callable[[], bool] = lambda: False) -> None:
        while self._progress.keys() != self._expected and not (self._stopped() or give_up()):
            self._listen(POLL_MS)

    def send(self, frame: Frame) -> None:
        self._socket.send(encode(frame))
        self._messages += 1
        if not frame.header.preroll:
            self.sent, self.last = self.sent + 1, frame.header
        if self._messages % CREDIT_MESSAGES == 0:
            self._listen(0)
            while self._lossless and self._is_ahead() and not self._stopped():
                self._listen(POLL_MS)

    def end(self) -> None:
        """Announce the end. A full queue drops messages, so repeat it until the readers go."""
        deadline = time.monotonic() + END_TIMEOUT_S
        self._listen(0)
        while True:
            self._socket.send(encode(End(self.last)))
            self._stopped()  # the caller's sign that we are not hung
            if self._progress:
                self._listen(POLL_MS)
            if not self._progress or time.monotonic() > deadline:
                return

    def _is_ahead(self) -> bool:
        return any(self._messages - count >= WINDOW_MESSAGES for count in self._progress.values())

    def _listen(self, timeout_ms: int) -> None:
        while self._socket.poll(timeout_ms):
            timeout_ms = 0
            notice = self._socket.recv()
            kind, tag, name = notice[:1], notice[1:2], notice[2:]
            if tag != READER or name not in self._expected:
                continue
            if kind == SUBSCRIBE:
                self._progress[name] = self._messages
            elif kind == UNSUBSCRIBE:
                self._progress.pop(name, None)
            elif kind == CREDIT and name in self._progress:
                self._progress[name] += CREDIT_MESSAGES

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        self._context.term()
        self._lock.close()
