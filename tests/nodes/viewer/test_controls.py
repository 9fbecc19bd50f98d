"""The real window on real chains, worked with clicks and keys."""

import runpy
import signal

import numpy as np
import psutil
import pytest
from PIL import Image

from clearecho.hw.sim.scenes import SCENES
from clearecho.stream import open_recording
from clearecho.stream.bus import keys
from clearecho.stream.colours import SOURCE_COLOURS
from spots import spot
from support import (
    ROOT,
    clearecho,
    free_port,
    node_of,
    peak,
    random_model,
    record,
    refused,
    saved,
    shared,
    simulated,
)

SIM = ("run", "--source", "sim", "--headless", "--track", "--scene", "still")


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    path = tmp_path_factory.mktemp("viewer") / "a walk.mcap"
    return record(path, simulated(81, rate_hz=10, scene=SCENES["quiet"]))


def test_every_control_steers_a_live_chain(look, start, tmp_path):
    chain, user = start(*SIM, cwd=tmp_path), look()
    user.until(lambda: user.frame and len(user.window.shown.beside) == 2)
    user.until(lambda: all(word in user.strip for word in ("SIMULATED |", "Hz", "ms", "dropped")))
    user.until(lambda: "5 nodes well" in user.strip and user.panels["Top view"].trails)

    user.click_button("Record")
    user.until(lambda: "RECORDING" in user.strip)
    user.click_button("Relearn")
    user.until(lambda: user.frame.header.controls.relearns == 1)
    user.fill(user.window.controls.gate[1], "1.5")
    user.until(lambda: user.frame.header.controls.gate_m == (0.25, 1.5))
    assert user.frame.peak_range_m.max() <= 1.5
    user.fill(user.window.controls.gate[0], "2")
    user.until(lambda: "from near to far" in user.message)
    user.until(lambda: user.window.controls.gate[0].value() == 0.25)

    denoiser = node_of(chain, "denoiser")
    user.press("ctrl+m")
    user.answer(saved(random_model(), tmp_path / "mine.npz"))
    user.until(lambda: "model mine.npz" in user.strip)
    user.choose("Model", "walabot")
    user.until(lambda: "model walabot" in user.strip)
    assert node_of(chain, "denoiser") == denoiser

    user.press("ctrl+r")
    user.until(lambda: "RECORDING" not in user.strip)
    (recording,) = tmp_path.glob("*.mcap")
    assert list(open_recording(recording))[-1].header.controls.gate_m == (0.25, 1.5)

    user.until(lambda: user.strip.startswith("SIMULATED"))
    user.press("ctrl+s")
    user.answer(tmp_path / "shot")
    user.until(lambda: "Saved" in user.message)
    with Image.open(tmp_path / "shot.png") as shot:
        assert shot.size == user.window.size().toTuple()
        assert bytes(shot.getpixel((1, 1))[:3]).hex() in (SOURCE_COLOURS["simulated"][1:], "4a4f57")


def test_a_killed_source_greys_the_images_and_its_restart_clears_them(look, start):
    chain, user = start(*SIM), look()
    user.until(lambda: user.strip.startswith("SIMULATED"))
    run_id, image = user.frame.header.run_id, user.panels["Frontal view"].plots[0]
    chain.send_signal(signal.SIGSTOP)  # or the source would be back before it is missed
    node_of(chain, "sim").kill()
    user.until(lambda: user.strip.startswith("NO FRAMES SINCE"))
    assert np.ptp(user.sees(image.canvas), axis=2).max() < 50
    chain.send_signal(signal.SIGCONT)
    user.until(lambda: user.strip.startswith("SIMULATED") and user.frame.header.run_id != run_id)
    user.until(lambda: "restarts: 1" in user.strip and not image.notice)


def test_a_file_from_the_dialog_obeys_the_timeline_and_the_keys(look, walk):
    from PySide6.QtCore import QPoint

    user = look()
    user.press("ctrl+o")
    user.answer(walk)
    user.until(lambda: user.strip.startswith("REPLAY of simulated data"))
    timeline = user.window.timeline

    def reach(time_s, *keys):
        if keys:
            user.press(*keys)
        user.until(lambda: abs(user.frame.header.time_s - time_s) < 0.01)

    user.until(timeline.isVisible)
    user.press("End")
    user.until(lambda: "paused" in user.strip and timeline.clock.text() == " 0:08.00 / 0:08.00 ")
    reach(3.0, "shift+Left")
    reach(3.2, "Right", "Right")
    reach(3.1, "Left")
    user.click(timeline.slider, QPoint(3 * timeline.slider.width() // 4, 8))
    user.until(lambda: abs(user.frame.header.time_s - 6) < 0.25)
    reach(0, "Home")
    user.until(lambda: user.frame.header.age_s > 1 and "paused" in user.strip)
    assert user.strip.startswith("REPLAY")  # a pause is no fault

    for speed in ("2×", "4×", "8×"):
        user.press("plus")
        user.until(lambda: timeline.speed.currentText() == speed)  # noqa: B023
    user.press("l")
    user.until(lambda: user.window.watch.playback.loop)
    user.press("space")
    passes = set()
    user.until(lambda: passes.add(user.frame.header.run_id) or len(passes) == 2)

    (replay,) = [p for p in psutil.Process().children() if str(walk) in p.cmdline()]
    user.click_button("Close file")
    user.until(lambda: user.strip.startswith("NO FRAMES YET") and not timeline.isVisible())
    user.until(lambda: not replay.is_running() or replay.status() == psutil.STATUS_ZOMBIE)


def test_a_dropped_file_plays_or_says_why_not(look, walk, tmp_path):
    from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
    from PySide6.QtGui import QDragEnterEvent, QDropEvent
    from PySide6.QtWidgets import QApplication

    user = look()

    def drop(path):
        data, actions = QMimeData(), Qt.DropAction.CopyAction | Qt.DropAction.MoveAction
        data.setUrls([QUrl.fromLocalFile(path)])
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(QPointF(9, 9), actions, data, Qt.LeftButton, Qt.ShiftModifier)
            QApplication.sendEvent(user.panels["Frontal view"].plots[0].canvas, event)
        assert event.dropAction() == Qt.DropAction.CopyAction

    (tmp_path / "notes.txt").write_text("not a recording")
    drop(tmp_path / "notes.txt")
    user.until(lambda: "notes.txt holds no whole frame" in user.message)
    drop(walk)
    user.until(lambda: user.window.windowTitle().startswith("REPLAY of simulated data – a walk"))


def test_a_window_that_joins_a_paused_replay_gets_its_frame(look, start, walk):
    start("replay", walk, "--headless", "--loop", "--speed", 0.1, "--start", 4)
    user = look()
    user.until(lambda: user.frame and user.window.timeline.isVisible())
    user.click_button("Pause")
    user.until(lambda: "paused" in user.strip)
    time_s, user = user.window.watch.playback.time_s, look()
    assert user.until(lambda: user.frame).header.time_s == time_s


def test_sensors_are_chosen_and_a_remote_key_controls_only_if_allowed(look, start, tmp_path):
    port, launch, key = free_port(), tmp_path / "two.toml", keys.own_keys().public
    two = (ROOT / "launch/two-sensors.toml").read_text()
    launch.write_text(f"{two}\n[nodes.gateway]\nport = {port}\n")
    keys.set_right(key, "watch")
    start("run", launch, "--headless")
    for connect in (None, f"{keys.to_text(key)}@127.0.0.1:{port}"):
        user = look(connect=connect)
        user.until(lambda: user.strip.startswith("SIMULATED | hall"))  # noqa: B023
        user.click(user.window.controls.sensors)
        user.press("Down", "Return")
        user.until(lambda: user.frame and user.frame.header.sensor == "bedroom")  # noqa: B023

    user.until(lambda: "watching only" in user.strip)
    assert not user.window.controls.relearn.isEnabled()
    keys.set_right(key, "control")
    user.click_button("Relearn")
    user.until(lambda: user.frame.header.controls.relearns)
    user.until(lambda: [s.controls.relearns for s in user.window.watch.status.sensors] == [0, 1])


def test_a_gateway_with_no_supervisor_is_not_held_up_by_the_window(show, look, start):
    port, key = free_port(), keys.own_keys().public
    keys.set_right(key, "watch")
    start("node", "gateway", "--port", port)
    address = f"{keys.to_text(key)}@127.0.0.1:{port}"
    user = look(connect=address)
    user.until(lambda: show.publisher.send(spot("live", age_s=0)) or "LIVE" in user.strip)
    assert "no supervisor" in user.strip
    assert "no supervisor runs" in refused("status", "--connect", address)


def test_the_real_walk_shows_denoised_by_a_model_trained_on_real_images(look, start, tmp_path):
    people = runpy.run_path(shared("tools/people_pairs.py"))
    images = np.load(shared("data/walabot_people/frontal.npz"))
    clean = people["clean_images"](images["frontal"][images["recording"] % 5 > 0])[::12]
    np.savez(tmp_path / "pairs.npz", clean=clean, noisy=people["clutter"](clean, 0, 10, 0))
    model, walk = tmp_path / "people.npz", tmp_path / "walk.mcap"
    quickly = ("--method", "dae", "--hidden", 60, "--epochs", 3, "--array", "vendor")
    clearecho("train", tmp_path / "pairs.npz", "-o", model, *quickly)
    clearecho("import", shared("data/walabot_people/threeD_walk_a_data_0.npy"), "-o", walk)

    start("replay", walk, "--model", model, "--headless", "--loop")
    user = look()
    user.until(lambda: user.frame and user.window.timeline.isVisible())
    user.click_button("Pause")
    user.until(lambda: "paused" in user.strip)
    clearecho("control", "seek", 3)
    user.until(
        lambda: user.frame.header.time_s == 3 and user.strip.startswith("REPLAY of imported")
    )
    user.until(lambda: "model people.npz" in user.strip)
    image, denoised, _ = user.panels["Frontal view"].plots
    assert user.brightest(image) == pytest.approx(peak(user.frame)[:2], abs=4)
    assert user.brightest(denoised) == pytest.approx(user.brightest(image), abs=15)
