import resource
import socket
from collections import deque
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearecho.stream.bus import mailbox
from clearecho.stream.bus.mailbox import MAILBOX_MESSAGES, Inbox, Outbox, letterbox
from clearecho.stream.bus.publisher import Publisher
from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.errors import UserError
from support import clearecho, numbered, wait_for

RAW = numbered(0)


@contextmanager
def both_ends():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as post:
        post.bind(path := letterbox("default", "raw"))
        inbox = Inbox("default", "raw", "reader")
        outbox = Outbox(*socket.recv_fds(post, 99, 2)[1])
        Path(path).unlink()
    with closing(inbox), closing(outbox):
        yield outbox, inbox


def shared_kib():
    status = Path("/proc/self/status").read_text()
    return int(status.partition("RssShmem:")[2].split()[0])


def test_messages_of_any_sizes_come_whole_and_in_order_however_the_reader_lags(monkeypatch):
    monkeypatch.setattr(mailbox, "MAILBOX_BYTES", 1 << 15)  # so that it often fills,
    monkeypatch.setattr(mailbox, "CALM_S", 0)  # gives its pages back,
    monkeypatch.setattr(mailbox, "WRAP", 32)  # and counts round

    @given(st.lists(st.none() | st.integers(1100, 9000), min_size=100, max_size=300))
    def check(steps):
        queued, held = deque(), None
        with both_ends() as (outbox, inbox):
            for number, size in enumerate([*steps, *[None] * 32]):
                if size is None:
                    held = inbox.read(0), queued.popleft() if queued else None
                else:
                    data = bytes([number % 256]) * size
                    queued.extend([data] * outbox.has_room(size))
                    outbox.put(data)
                assert held is None or held[0] == held[1]  # nor is it written over while in use
            assert outbox.has_room(30_000)

    check()


def test_a_backlog_is_bounded_and_its_memory_comes_back(monkeypatch):
    monkeypatch.setattr(mailbox, "CALM_S", 0)
    data = bytes(44_000)
    with both_ends() as (outbox, inbox):
        before_kib = shared_kib()
        for _ in range(2 * MAILBOX_MESSAGES):
            outbox.put(data)
        assert 40_000 < shared_kib() - before_kib < 55_000
        assert sum(1 for _ in iter(lambda: inbox.read(0), None)) == MAILBOX_MESSAGES
        outbox.put(data)
        assert shared_kib() - before_kib < 200
        assert inbox.read(0) == data


def test_a_reader_gets_all_that_a_publisher_left_and_then_joins_the_next():
    with Subscriber("raw", "every", reader="reader") as reader:
        for life in range(3):
            with Publisher("raw", readers=["reader"]) as publisher:
                wait_for(lambda: reader.receive(0.01) or reader._link._bell)
                publisher.wait_for_readers()
                for sequence in (2 * life, 2 * life + 1):
                    publisher.send(numbered(sequence))
            sequences = [frame.header.sequence for frame in iter(lambda: reader.receive(0), None)]
            assert sequences == [2 * life, 2 * life + 1]


def test_readers_that_come_and_go_leave_nothing_open():
    with Publisher("raw", readers=["reader"], lossless=True) as publisher:
        before = psutil.Process().num_fds()
        for _ in range(20):
            with Subscriber("raw", "every", reader="reader") as reader:
                publisher.send(RAW)
                assert reader.receive(30).header == RAW.header
        for _ in range(2 * MAILBOX_MESSAGES):  # and one that has gone is not waited for
            publisher.send(RAW)
        assert psutil.Process().num_fds() <= before


def test_a_reader_with_a_backlog_joins_the_next_publisher_at_once_and_loses_nothing():
    with Publisher("raw", readers=["slow"]) as first:
        reader = Subscriber("raw", "every", reader="slow")
        for sequence in range(100):
            first.send(numbered(sequence))
        frames = [reader.receive(30)]
    with reader, Publisher("raw", readers=["slow"]) as second:
        frames += [reader.receive(30) for _ in range(2)]
        second.send(numbered(100))
        frames += iter(lambda: reader.receive(0), None)
    assert [frame.header.sequence for frame in frames] == list(range(101))


def test_a_message_that_can_never_fit_stops_only_that_reader(monkeypatch):
    monkeypatch.setattr(mailbox, "MAILBOX_BYTES", 8192)
    with both_ends() as (outbox, inbox):
        outbox.put(bytes(9000))
        with pytest.raises(UserError, match="ulimit -f"):
            inbox.read(30)


def test_a_limit_on_the_size_of_files_only_shortens_the_queue():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2)

    run = ("run", "--source", "sim", "--headless", "--speed", "max", "--frames", 300)
    assert "300 of 300" in clearecho(*run, preexec_fn=limit).stderr
