"""A queue in shared memory, from a publisher to one of the chain's own readers.

ZeroMQ hands a message to a thread at each end of a link, and those hand-overs would take longer
than imaging does. Here the publisher copies the message into the reader's memory and rings its
bell: a pipe, which says where the message lies. The pipe also tells each when the other has gone.

A reader makes both, and posts them with its name to the socket `TOPIC+`. Neither is a file, so
nothing reaches a disk or outlives the two processes.
"""

import ctypes
import math
import mmap
import os
import resource
import select
import socket
import struct
import sys
import time
from collections import defaultdict, deque
from contextlib import suppress

from clearecho.stream.bus import QUEUE_MESSAGES
from clearecho.stream.bus.address import socket_path
from clearecho.stream.bus.local import RECONNECT_MS, LocalLink
from clearecho.stream.errors import UserError

MAILBOX_MESSAGES = 2 * QUEUE_MESSAGES
MAILBOX_BYTES = 128 << 20  # of addresses: only the pages that messages fill are memory
CALM_S = 2.0  # this long after a backlog has gone, its pages are given back
FIRST = 64  # before this lies the count of the messages that the reader is done with
WRAP = 1 << 32  # of that count
CLOSE_ON_EXEC = 1
NOTICE = struct.Struct("II")  # where a message starts and stops; from 0 if it can never fit


def letterbox(bus: str, topic: str) -> str:
    return socket_path(bus, f"{topic}+")


def _new_memory() -> int:
    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    if 0 <= limit <= mmap.PAGESIZE:
        raise UserError("The limit on files' size leaves a node no queue. Raise `ulimit -f`.")
    # Many builds of Python, conda's among them, lack `os.memfd_create`.
    memory: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"clearecho", CLOSE_ON_EXEC)
    if memory < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.ftruncate(memory, limit if 0 <= limit < MAILBOX_BYTES else MAILBOX_BYTES)
    return memory


class Outbox:
    """The publisher's end. While the reader keeps up, every message goes to the same place."""

    def __init__(self, memory: int, bell: int) -> None:
        """Takes over both descriptors."""
        self._memory, self.bell = mmap.mmap(memory, 0), bell
        os.close(memory)
        os.set_inheritable(bell, False)
        os.set_blocking(bell, False)
        self._done = memoryview(self._memory)[:4].cast("I")
        self._count, self._top = 0, FIRST
        self._taken: deque[tuple[int, int]] = deque()  # each unread message's place and room
        self._free: defaultdict[int, list[int]] = defaultdict(list)  # places, by their room
        self._calm_at_s: float | None = None

    def has_room(self, size: int, most_messages: int = MAILBOX_MESSAGES) -> bool:
        """Whether one more message fits. This also frees what the reader is done with."""
        unread = (self._count - self._done[0]) % WRAP
        if not unread:
            self._start_afresh()
            return True
        while len(self._taken) > unread:
            start, room = self._taken.popleft()
            self._free[room].append(start)
        self._calm_at_s = time.monotonic() + CALM_S
        room = 1 << size.bit_length()
        fits = bool(self._free[room]) or self._top + room <= len(self._memory)
        return fits and unread < most_messages

    def _start_afresh(self) -> None:
        self._taken.clear()
        self._free.clear()
        self._top = FIRST
        if self._calm_at_s and time.monotonic() > self._calm_at_s:
            with suppress(OSError):  # a process that has locked its memory keeps it
                self._memory.madvise(mmap.MADV_REMOVE, mmap.PAGESIZE)
            self._calm_at_s = None

    def put(self, data: bytes) -> None:
        """Queue a message, or drop it if the mailbox is full."""
        size = len(data)
        if FIRST + size > len(self._memory):
            self._ring(0, size)
            return
        if not self.has_room(size):
            return
        room = 1 << size.bit_length()
        if self._free and self._free[room]:
            start = self._free[room].pop()  # the one freed last, so that few pages are touched
        else:
            start, self._top = self._top, self._top + room
        self._memory[start : start + size] = data
        if self._ring(start, start + size):
            self._taken.append((start, room))
            self._count += 1

    def _ring(self, start: int, stop: int) -> bool:
        try:
            return os.write(self.bell, NOTICE.pack(start, stop)) > 0
        except (BrokenPipeError, BlockingIOError):  # the reader has gone, or the pipe is full
            return False

    def close(self) -> None:
        os.close(self.bell)
        self._done.release()
        self._memory.close()


class Inbox:
    """The reader's end. While no publisher takes a mailbox, it listens on ZeroMQ as anyone may,
    so that another program can feed a node."""

    def __init__(self, bus: str, topic: str, name: str) -> None:
        if sys.platform != "linux":
            raise UserError("Nodes share memory in a way that only Linux has. Run them there.")
        self._bus, self._topic, self._name = bus, topic, name
        self._address = letterbox(bus, topic)
        self._notices: deque[tuple[int, int]] = deque()
        self._left: deque[memoryview] = deque(maxlen=MAILBOX_MESSAGES)  # by publishers now gone
        self._poll = select.poll()
        self._bell: int | None = None
        self._count = 0  # of the messages taken from this publisher
        self._link: LocalLink | None = None
        self._introduce()

    def read(self, timeout_s: float | None) -> bytes | memoryview | None:
        """The next message, which is good until the next call. None if time runs out, or the
        publisher goes."""
        if self._bell is not None:
            self._done[0] = self._count
            self._listen(self._bell, 0 if self._notices or self._left else timeout_s)
        elif not self._left:
            return self._seek_publisher(timeout_s)
        else:
            self._introduce()  # a new publisher must not wait until our backlog has gone
        if self._left:
            return self._left.popleft()
        return self._take() if self._notices else None

    def _listen(self, bell: int, timeout_s: float | None) -> None:
        for _, event in self._poll.poll(None if timeout_s is None else 1000 * timeout_s):
            if event & select.POLLHUP:
                while notices := os.read(bell, MAILBOX_MESSAGES * NOTICE.size):
                    self._notices.extend(NOTICE.iter_unpack(notices))
                self._left.extend(self._take() for _ in range(len(self._notices)))
                self._hang_up()
            elif not self._notices:
                self._notices.extend(NOTICE.iter_unpack(os.read(bell, 32 * NOTICE.size)))

    def _take(self) -> memoryview:
        start, stop = self._notices.popleft()
        if not start:
            raise UserError(
                f"A message of {stop:,} bytes is over the limit of {len(self._memory) - FIRST:,}. "
                "Send less, or raise `ulimit -f` if you have set it."
            )
        self._count = (self._count + 1) % WRAP
        return self._memory[start:stop]

    def _seek_publisher(self, timeout_s: float | None) -> bytes | memoryview | None:
        deadline_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        while True:
            left_s = max(0.0, deadline_s - time.monotonic())
            if self._introduce():
                return self.read(None if timeout_s is None else left_s)
            self._link = self._link or LocalLink(self._bus, self._topic, latest=False)
            data = self._link.read(min(left_s, RECONNECT_MS / 1000))
            if data is not None or not left_s:
                return data

    def _introduce(self) -> bool:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as post:
            if post.connect_ex(self._address):
                return False
            self.close()
            memory, (self._bell, rope) = _new_memory(), os.pipe()
            self._memory = memoryview(mmap.mmap(memory, 0))
            self._done, self._count = self._memory[:4].cast("I"), 0
            self._poll.register(self._bell, select.POLLIN)
            try:
                socket.send_fds(post, [self._name.encode()], [memory, rope])
            except (BlockingIOError, ConnectionError):  # it is busy, or has just gone
                self._hang_up()
            os.close(memory)
            os.close(rope)
        return self._bell is not None

    def _hang_up(self) -> None:
        if self._bell is not None:
            self._poll.unregister(self._bell)
            os.close(self._bell)
            self._notices.clear()
            self._bell = None
            del self._memory, self._done

    def close(self) -> None:
        self._hang_up()
        if self._link:
            self._link.close()
            self._link = None
