"""The sending end of a topic."""

import select
import socket
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import zmq

from clearecho.stream.bus import QUEUE_MESSAGES
from clearecho.stream.bus.address import DEFAULT_BUS, endpoint, try_lock
from clearecho.stream.bus.mailbox import Outbox, letterbox
from clearecho.stream.codec import encode
from clearecho.stream.errors import UserError
from clearecho.stream.messages import End, Frame, Header

WINDOW_MESSAGES = 128  # how far a lossless publisher may run ahead
POLL_MS = 100
CATCH_UP_MS = 2  # a reader that works off a whole window takes longer than this
END_TIMEOUT_S = 10.0
SUBSCRIBE, UNSUBSCRIBE = b"\x01", b"\x00"  # how ZeroMQ's notices of them start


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
        address, path = endpoint(bus, topic), letterbox(bus, topic)
        lock = try_lock(bus, topic)  # ZeroMQ would let a second bind steal the path
        if lock is None:
            raise UserError(
                f"Another process already publishes {topic!r} on the bus {bus!r}. "
                "Stop it, or choose another --bus."
            )
        self._lock = lock
        self._expected = set(readers)
        self._lossless = lossless
        self._stopped = stopped
        self.sent = 0  # leaves out what is only preroll
        self.last: Header | None = None

        self._outboxes: dict[Outbox, str] = {}  # each with its reader's name
        Path(path).unlink(missing_ok=True)
        self._letterbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._letterbox.bind(path)

        self._subscriptions: set[bytes] = set()
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.XPUB)
        self._socket.sndhwm = QUEUE_MESSAGES
        self._socket.linger = 300  # long enough to deliver, but a frozen viewer can't hang us
        self._socket.bind(address)

        self._poll = select.poll()
        for source in (self._letterbox, self._socket):
            self._poll.register(source.fileno(), select.POLLIN)
        self._note_subscriptions()

    def wait_for_readers(self, give_up: Callable[[], bool] = lambda: False) -> None:
        while self._expected - set(self._outboxes.values()) and not (self._stopped() or give_up()):
            self._listen(POLL_MS)

    def send(self, frame: Frame) -> None:
        self._deliver(encode(frame), self._lossless)
        if not frame.header.preroll:
            self.sent, self.last = self.sent + 1, frame.header

    def end(self) -> None:
        """Announce the end. A full queue drops messages, so repeat it until the readers go."""
        deadline = time.monotonic() + END_TIMEOUT_S
        while True:
            self._deliver(encode(End(self.last)), lossless=False)
            self._stopped()  # the caller's sign that we are not hung
            if self._awaited():
                self._listen(POLL_MS)
            if not self._awaited() or time.monotonic() > deadline:
                return

    def _awaited(self) -> list[Outbox]:
        return [outbox for outbox, name in self._outboxes.items() if name in self._expected]

    def _deliver(self, data: bytes, lossless: bool) -> None:
        self._listen(0)
        if lossless:
            while not self._have_room(len(data)) and not self._stopped():
                self._listen(CATCH_UP_MS)
        for outbox in self._outboxes:
            outbox.put(data)
        if self._subscriptions:
            self._socket.send(data)
            self._note_subscriptions()

    def _have_room(self, size: int) -> bool:
        return all(outbox.has_room(size, WINDOW_MESSAGES) for outbox in self._awaited())

    def _listen(self, timeout_ms: int) -> None:
        """Take note of who has come and gone."""
        while events := self._poll.poll(timeout_ms):
            timeout_ms, descriptor = 0, events[0][0]
            if descriptor == self._letterbox.fileno():
                self._admit()
            elif gone := [outbox for outbox in self._outboxes if outbox.bell == descriptor]:
                self._dismiss(*gone)
            else:
                self._note_subscriptions()

    def _admit(self) -> None:
        name, descriptors, *_ = socket.recv_fds(self._letterbox, 4096, 2)
        if len(descriptors) == 2:
            outbox = Outbox(*descriptors)
            self._outboxes[outbox] = name.decode()
            self._poll.register(outbox.bell, 0)  # a broken pipe is always reported

    def _dismiss(self, outbox: Outbox) -> None:
        del self._outboxes[outbox]
        self._poll.unregister(outbox.bell)
        outbox.close()

    def _note_subscriptions(self) -> None:
        """ZeroMQ's descriptor signals again only once all news has been taken, as here."""
        while self._socket.poll(0):
            notice = self._socket.recv()
            if notice.startswith(SUBSCRIBE):
                self._subscriptions.add(notice[1:])
            elif notice.startswith(UNSUBSCRIBE):
                self._subscriptions.discard(notice[1:])

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *_: object) -> None:
        Path(self._letterbox.getsockname()).unlink(missing_ok=True)
        self._letterbox.close()
        for outbox in self._outboxes:
            outbox.close()
        self._socket.close()
        self._context.term()
        self._lock.close()
