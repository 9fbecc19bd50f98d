"""Steering a live chain and a replay, and finding the operator's changes in the recording."""

import numpy as np
import pytest

from clearecho.hw.sim.scenes import SCENES
from clearecho.lab.process import run_chain
from clearecho.stream import control, open_recording, subscribe
from clearecho.stream.bus.requests import request
from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.errors import UserError
from clearecho.stream.imaging.settings import ImagingSettings
from support import (
    clearecho,
    figures,
    node_of,
    node_status,
    random_model,
    record,
    refused,
    saved,
    simulated,
    status,
    wait_for,
)

SIM = ("run", "--source", "sim", "--headless")


def frame_where(condition, **where):
    return next(filter(condition, subscribe(policy="every", **where)))


class Remote:
    """A paused replay, and the frame that each command leaves it on."""

    def __init__(self, start, path):
        start("replay", path, "--headless", "--loop")
        self.frames = Subscriber("denoised", "every")
        wait_for(lambda: self.frames.receive(1))
        request(control.Pause(on=True))
        wait_for(lambda: (playback := status().sensors[0].playback) and playback.paused)

    def seek(self, time_s):
        request(control.Seek(time_s=time_s))
        return self.until(time_s)

    def until(self, time_s):
        return wait_for(
            lambda: (f := self.frames.receive(1)) and abs(f.header.time_s - time_s) < 1e-6 and f
        )


def test_a_replay_pauses_steps_seeks_and_changes_speed(start, tmp_path):
    path = record(tmp_path / "walk.mcap", simulated(400, rate_hz=10))
    clearecho("process", path, "-o", tmp_path / "walk.npz")
    images = np.load(tmp_path / "walk.npz")["image"]
    replay = Remote(start, path)
    assert np.array_equal(replay.seek(15.0).image, images[150])
    assert np.abs(replay.seek(35.0).image - images[350]).max() < 0.15  # with no snapshot to go by
    clearecho("control", "step", 2)
    replay.until(35.2)
    clearecho("control", "step", -3)
    replay.until(34.9)
    wait_for(lambda: status().sensors[0].playback.time_s == 34.9)
    assert not status().sensors[0].stale
    for command in ("speed max", "loop off", "seek 39", "play"):
        clearecho("control", *command.split())
    wait_for(lambda: replay.frames.receive(1) is None and replay.frames.ended)
    assert replay.frames.ended.last.sequence == 399


def test_the_operators_changes_act_at_once_and_replay_as_they_were_seen(start, tmp_path):
    path, model = tmp_path / "run.mcap", saved(random_model(), tmp_path / "mine.npz")
    chain = start(*SIM, "--scene", "quiet", "--rate", 10, "--speed", 8, "--record", path)
    frames, live = subscribe(policy="every"), {}

    def watch_until(condition):
        for frame in frames:
            live[frame.header.sequence] = frame
            if condition(frame):
                return frame
        pytest.fail("the stream ended")

    watch_until(lambda frame: frame.header.time_s > 3)
    request(control.Relearn())
    watch_until(lambda frame: frame.learning)
    request(control.SetGate(gate_m=(1.0, 2.2)))
    request(control.SetModel(model=str(model)))
    changed = watch_until(lambda frame: frame.note == "model mine.npz")
    assert 1.0 <= changed.peak_range_m.min() <= changed.peak_range_m.max() <= 2.2
    last = watch_until(lambda frame: frame.header.time_s > changed.header.time_s + 25)
    chain.terminate()
    chain.wait()

    clearecho("process", path, "-o", tmp_path / "run.npz")
    offline = np.load(tmp_path / "run.npz")
    for sequence, frame in live.items():
        assert np.abs(offline["image"][sequence] - frame.image).max() < 1e-3
    assert '"relearns":1' in clearecho("info", path).stdout

    sought = Remote(start, path).seek(last.header.time_s)
    assert (sought.note, sought.header.label) == ("model mine.npz", "REPLAY of simulated data")
    assert np.abs(sought.image - last.image).max() < 1e-3


def test_changes_outlast_a_restart_of_the_source(start):
    chain = start(*SIM)
    first = next(subscribe())
    clearecho("control", "gate", 1, 2)
    node_of(chain, "sim").kill()
    assert frame_where(lambda f: f.header.run_id != first.header.run_id).header.controls.gate_m == (
        1,
        2,
    )


def test_a_model_that_does_not_fit_is_not_swapped_in(start):
    start(*SIM)
    next(subscribe())
    assert "no model" in refused("control", "model", "nothing")
    assert "that are imaged" in refused("control", "gate", 10, 20)
    assert "Only a replay" in refused("control", "pause")
    assert "`sim`?" in refused("control", "--sensor", "simm", "relearn")
    clearecho("control", "model", "ideal-4x4")
    frame = frame_where(lambda frame: "does not fit" in frame.note)
    assert frame.note.startswith("model walabot")


def test_recording_starts_and_stops_on_command(start, tmp_path):
    start(*SIM, cwd=tmp_path)
    next(subscribe())
    request(control.Record(on=True))
    path = wait_for(lambda: status().sensors[0].recording)
    with pytest.raises(UserError, match="already"):
        request(control.Record(on=True))
    wait_for(lambda: node_status("sim-recorder").frames)
    request(control.Record(on=False))
    wait_for(lambda: node_status("sim-recorder").state == "finished")
    assert len(list(open_recording(path))) == node_status("sim-recorder").frames
    assert status().healthy
    assert "nothing" in clearecho("info", path).stdout


def test_each_run_of_a_folder_replays_with_the_background_that_it_was_given(tmp_path):
    room = record(tmp_path / "room.mcap", simulated(20, scene=SCENES["empty"]))
    for _ in range(2):
        clearecho(
            *SIM,
            "--scene",
            "leaving",
            "--background",
            room,
            "--frames",
            30,
            "--record",
            tmp_path / "rec",
        )
    clearecho("process", tmp_path / "rec", "-o", tmp_path / "out.npz")
    first, second = np.load(tmp_path / "out.npz")["image"].reshape(2, 30, 31, 31)
    assert first.max(axis=(1, 2)).min() == 1
    assert np.abs(first - second).max() < 0.1


def test_a_seek_is_right_with_other_ranges_than_were_recorded(tmp_path):
    path, nearer = tmp_path / "still.mcap", ImagingSettings(max_range_m=3)
    clearecho(
        *SIM, "--scene", "still", "--rate", 10, "--speed", "max", "--frames", 400, "--record", path
    )
    *_, (played, _) = run_chain(open_recording(path), nearer, None)
    ((sought, _),) = run_chain(open_recording(path), nearer, None, start_s=39.9)
    assert np.abs(sought.image - played.image).max() < 0.1


def test_a_replay_skips_a_long_outage(tmp_path):
    path = record(tmp_path / "hours.mcap", simulated(3, rate_hz=1 / 3600))
    assert figures("replay", path)["frames_received"] == 3
