import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq

from clearecho.stream import subscribe
from clearecho.stream.bus import QUEUE_MESSAGES
from clearecho.stream.bus.address import endpoint
from clearecho.stream.bus.publisher import Publisher
from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.codec import encode
from clearecho.stream.errors import UserError
from clearecho.stream.folders import runtime_folder
from support import numbered, wait_for

RAW = numbered(0)
MANY = 6 * QUEUE_MESSAGES


def join(publisher, subscriber):
    """Send frame 0 until the subscriber gets it."""
    wait_for(lambda: publisher.send(numbered(0)) or subscriber.receive(0.01))


def drain(subscriber):
    sequences = []
    while not subscriber.ended:
        if frame := subscriber.receive(30):
            sequences.append(frame.header.sequence)
    subscriber.close()
    return sequences


def test_a_lossless_publisher_waits_for_its_reader_but_not_for_a_frozen_viewer():
    with (
        Publisher("raw", readers=["reader"], lossless=True) as publisher,
        Subscriber("raw", "every"),
        ThreadPoolExecutor() as pool,
    ):
        received = pool.submit(lambda: drain(Subscriber("raw", "every", reader="reader")))
        publisher.wait_for_readers()
        for sequence in range(MANY):
            publisher.send(numbered(sequence))
        publisher.end()
        assert received.result() == list(range(MANY))


def test_a_lossless_publisher_stops_ahead_of_an_idle_reader():
    blocked = threading.Event()
    with (
        Publisher("raw", readers=["idle"], lossless=True) as publisher,
        Subscriber("raw", "every", reader="idle"),
    ):
        publisher.wait_for_readers()
        publisher._stopped = lambda: blocked.set() or True  # asked only when it has to wait
        while not blocked.is_set() and publisher.sent < MANY:
            publisher.send(RAW)
        assert publisher.sent < QUEUE_MESSAGES


def test_every_is_bounded_counts_its_gaps_and_still_hears_the_end():
    with Publisher("raw", readers=["slow"]) as publisher, ThreadPoolExecutor() as pool:
        subscriber = Subscriber("raw", "every", reader="slow")
        publisher.wait_for_readers()
        for sequence in range(MANY):
            publisher.send(numbered(sequence))
        received = pool.submit(drain, subscriber)
        publisher.end()
    sequences = set(received.result())
    assert len(sequences) < MANY / 2
    assert len(sequences) + subscriber.missed == MANY


def test_a_subscriber_who_comes_after_the_last_has_left_gets_frames():
    with Publisher("raw") as publisher:
        for _ in range(3):
            with Subscriber("raw", "every") as subscriber:
                join(publisher, subscriber)
            wait_for(lambda: publisher.send(RAW) or not publisher._subscriptions)


def test_latest_skips_to_the_newest():
    with (
        Publisher("raw") as publisher,
        Subscriber("raw", "latest") as latest,
        Subscriber("raw", "every") as every,
    ):
        join(publisher, latest)
        join(publisher, every)
        for sequence in range(1, 201):
            publisher.send(numbered(sequence))
        while every.receive(30).header.sequence < 200:
            pass
        before = latest.received
        wait_for(lambda: latest.receive(30).header.sequence == 200)
        assert latest.received - before < 5


def test_malformed_messages_are_counted_and_dropped():
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.bind(endpoint("default", "image"))
        with Subscriber("image", "every") as subscriber:
            socket.recv()
            for data in (b"", b"\x92\x01\x80", encode(RAW)):
                socket.send(data)
                assert subscriber.receive(30) is None
            assert (subscriber.malformed, subscriber.received) == (3, 0)


def test_a_topic_cannot_be_stolen():
    with Publisher("raw"), pytest.raises(UserError, match="already publishes"):
        Publisher("raw")
    with Publisher("raw") as again:
        assert again.sent == 0


def test_sockets_lie_in_a_folder_that_only_their_owner_can_enter():
    assert endpoint("default", "raw").startswith(f"ipc://{runtime_folder()}/")
    assert stat.S_IMODE(runtime_folder().stat().st_mode) == 0o700
    runtime_folder().chmod(0o755)
    with pytest.raises(UserError, match="you alone"):
        Publisher("raw")


def test_a_linked_folder_is_refused(tmp_path):
    folder = runtime_folder()
    folder.rmdir()
    folder.symlink_to(tmp_path)
    with pytest.raises(UserError, match="you alone"):
        Subscriber("raw", "latest")


def test_subscribe_says_when_nothing_runs():
    with pytest.raises(TimeoutError, match="clearecho run"):
        next(subscribe(timeout_s=0.05))
    with pytest.raises(UserError, match="denoised"):
        subscribe("images")
