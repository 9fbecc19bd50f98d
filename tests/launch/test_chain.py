"""The chain as users run it: real processes, sockets, signals and files."""

import json
import os
import pty
import signal

import numpy as np
import psutil
import pytest
import zmq
from mcap.reader import make_reader
from msgspec.structs import replace

from clearecho.stream import open_recording, subscribe
from clearecho.stream.bus.address import endpoint
from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.codec import encode
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import End
from support import clearecho, figures, node_of, record, refused, simulated, wait_for

SIM = ("run", "--source", "sim")


def test_every_frame_comes_through_and_is_recorded(tmp_path):
    result = figures(*SIM, "--frames", 60, "--rate", 100, "--record", tmp_path / "run.mcap")
    assert (result["source"], result["frames_sent"], result["frames_received"]) == (
        "simulated",
        60,
        60,
    )
    assert 0 < result["latency_p50_ms"] <= result["latency_p99_ms"]
    headers = [frame.header for frame in open_recording(tmp_path / "run.mcap")]
    assert [header.sequence for header in headers] == list(range(60))
    assert {header.label for header in headers} == {"REPLAY of simulated data"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_every_node_with_the_recording_complete(start, tmp_path, number):
    path = tmp_path / "run.mcap"
    chain = start(*SIM, "--headless", "--json", "--record", path, start_new_session=True)
    next(frame for frame in subscribe() if frame.header.sequence > 5)
    nodes = chain.children()
    assert not any(node.net_connections("inet") for node in (chain, *nodes))
    for _ in range(2):  # people press Ctrl-C twice
        os.killpg(chain.pid, number)
    stdout, stderr = chain.communicate()
    result = json.loads(stdout)
    with path.open("rb") as file:
        recorded = make_reader(file).get_summary().statistics.channel_message_counts[1]
    assert chain.returncode == 0, stderr
    assert recorded == result["frames_sent"] == result["frames_received"] > 5
    assert not any(node.is_running() for node in nodes)


def test_the_summary_shows_on_a_terminal(start):
    screen, terminal = pty.openpty()
    start(*SIM, "--scene", "paper", stderr=terminal, env=os.environ | {"TERM": "xterm"})
    shown = b""
    while b"echo at" not in shown:
        shown += os.read(screen, 4096)
    assert b"no display" in shown
    assert b"SIMULATED" in shown


def test_a_frozen_subscriber_does_not_hold_up_a_replay(tmp_path):
    path = record(tmp_path / "long.mcap", simulated(1500))
    with Subscriber("raw", "every"), Subscriber("denoised", "every"):
        result = figures("replay", path, "--speed", "max")
    assert (result["source"], result["frames_sent"], result["frames_received"]) == (
        "replay",
        1500,
        1500,
    )


def test_nodes_started_alone_equal_process_bit_for_bit(start, tmp_path):
    path = record(tmp_path / "walk.mcap", simulated(700))
    nodes = [
        start("node", "replay", path, "--speed", "max", "--lossless", "--reader", "imager"),
        start("node", "imager", "--lossless", "--reader", "denoiser"),
        start("node", "denoiser", "--lossless", "--reader", "test"),
    ]
    with Subscriber("denoised", "every", reader="test") as subscriber:
        frames = list(iter(lambda: subscriber.receive(60), None))
    clearecho("process", path, "-o", tmp_path / "walk.npz")
    offline = np.load(tmp_path / "walk.npz")
    for name in ("image", "denoised", "range_profile", "peak_range_m"):
        assert np.array_equal([getattr(frame, name) for frame in frames], offline[name])
    assert [node.wait() for node in nodes] == [0, 0, 0]


def test_the_simulator_and_recorder_start_alone(start, tmp_path):
    recorder = start("node", "recorder", "-o", tmp_path / "alone.mcap")
    clearecho("node", "sim", "--frames", 9, "--array", "ideal-4x4", "--reader", "recorder")
    assert recorder.wait() == 0
    assert [f.tones.shape for f in open_recording(tmp_path / "alone.mcap")] == [(16, 561)] * 9


def test_malformed_frames_stop_no_node_and_poison_nothing(start):
    frames = list(simulated(40))
    poisoned = replace(frames[0], tones=frames[0].tones * np.float32("nan"))
    node = start("node", "imager", "--reader", "test")
    with zmq.Context() as context, context.socket(zmq.XPUB) as source:
        source.bind(endpoint("default", "raw"))
        with Subscriber("image", "every", reader="test") as subscriber:
            wait_for(lambda: subscriber.receive(0.01) or source.poll(0))
            for frame in frames:
                for data in (encode(poisoned), encode(frame)[:-1], encode(frame)):
                    source.send(data)
            source.send(encode(End()))
            images = [frame.image for frame in iter(lambda: subscriber.receive(60), None)]
    imager = Imager(ImagingSettings())
    assert np.array_equal(images, [imager.process(frame).image for frame in frames])
    assert "malformed message 64" in node.communicate()[1]
    assert node.returncode == 0


def test_replay_starts_where_asked_and_loops(start, tmp_path):
    path = record(tmp_path / "short.mcap", simulated(30))
    assert figures("replay", path, "--start", 0.5, "--speed", 10)["frames_received"] == 15
    start("replay", path, "--loop", "--speed", 10, "--headless")
    runs = set()
    for frame in subscribe():
        runs.add(frame.header.run_id)
        assert frame.header.source == "replay"
        if len(runs) == 3:
            break
    assert len(runs) == 3


def test_the_truth_is_where_the_image_peaks(start):
    start(*SIM, "--headless", "--scene", "still", "--speed", 5)
    truth = next(frame for frame in subscribe("truth") if frame.header.time_s > 4)
    frame = next(subscribe("image"))
    chest_m = np.linalg.norm(truth.people_m[0])
    assert frame.peak_range_m.flat[frame.image.argmax()] == pytest.approx(chest_m, abs=0.25)


def test_two_runs_keep_apart(start):
    start(*SIM, "--headless")
    first = next(subscribe()).header
    start(*SIM, "--headless", "--array", "ideal-4x4")
    assert next(subscribe(bus="run-2")).aperture.rows == 4
    assert next(subscribe()).header.run_id == first.run_id
    assert "Another run" in refused(*SIM, "--headless", "--bus", "run-2")


def test_no_node_outlives_a_killed_launcher(start):
    chain = start(*SIM, "--headless")
    next(subscribe())
    nodes = [node_of(chain, name) for name in ("sim", "imager", "denoiser")]
    chain.kill()
    chain.communicate()  # returns when the last node has closed its stderr
    psutil.wait_procs(nodes, timeout=1)
    assert all(not node.is_running() or node.status() == "zombie" for node in nodes)
