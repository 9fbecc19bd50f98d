"""The viewer as a process: it comes and goes, and the chain never notices."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from clearecho.stream import subscribe
from clearecho.stream.bus import QUEUE_MESSAGES
from support import CLEARECHO, node_of, node_status, record, refused, simulated, status, wait_for


def window_of(process, title):
    search = ["xdotool", "search", "--all", "--pid", str(process.pid), "--name", title]
    return wait_for(lambda: subprocess.run(search, capture_output=True, text=True).stdout.strip())


def press(window, key):
    subprocess.run(["xdotool", "windowfocus", "--sync", window, "key", key], check=True)


def is_over(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_frozen_killed_and_closed_viewers_never_hold_up_the_source(display, start):
    # At this speed the source waits for every one of the chain's own readers.
    chain = start("run", "--source", "sim", "--speed", "max", "--scene", "empty", "--json")
    closed, killed, frozen = start("view"), start("view"), node_of(chain, "viewer")
    windows = [window_of(viewer, "^SIMULATED") for viewer in (closed, killed, frozen)]
    assert not any("llvmlite" in mapped.path for mapped in frozen.memory_maps())
    press(windows[0], "ctrl+q")
    assert closed.communicate() == ("", "")
    assert closed.returncode == 0
    killed.kill()
    frozen.send_signal(signal.SIGSTOP)

    frames = subscribe()
    past_every_queue = next(frames).header.sequence + 3 * QUEUE_MESSAGES
    assert any(frame.header.sequence > past_every_queue for frame in frames)
    frozen.kill()
    wait_for(lambda: not node_status("viewer").pid)
    chain.send_signal(signal.SIGINT)
    figures = json.loads(chain.communicate()[0])
    assert chain.returncode == 0
    assert figures["frames_received"] == figures["frames_sent"] > past_every_queue


def test_a_replay_holds_at_its_end_and_ends_with_its_window(display, start, tmp_path):
    replay = start("replay", record(tmp_path / "short.mcap", simulated(3)))
    window = window_of(node_of(replay, "viewer"), "^REPLAY of simulated data")
    wait_for(lambda: (playback := wait_for(status).sensors[0].playback) and playback.paused)
    press(window, "ctrl+q")
    assert replay.wait() == 0


def test_an_opened_recording_ends_with_a_killed_viewer(tmp_path):
    opener = (
        "import pathlib, sys; from clearecho.nodes.viewer.opened import Opened;"
        "opened = Opened(pathlib.Path(sys.argv[1])); print(opened.bus, flush=True); input()"
    )
    command = [sys.executable, "-Pc", opener, record(tmp_path / "short.mcap", simulated(3))]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as viewer:
        bus = viewer.stdout.readline().strip()
        wait_for(lambda: status(bus=bus))
        family = viewer.children(recursive=True)
        assert len(family) == 5
        viewer.kill()
    wait_for(lambda: all(map(is_over, family)))


@pytest.mark.parametrize("env", [{}, {"QT_QPA_PLATFORM": "absent"}, {"QT_QPA_PLATFORM": "xcb"}])
def test_with_no_display_it_suggests_headless(env):
    assert "--headless" in refused("view", env=os.environ | env)


@pytest.mark.parametrize(
    ("module", "said"), [("PySide6", 'pip install ".[viewer]"'), ("PySide6.QtWidgets", "libegl1")]
)
def test_with_no_qt_it_says_what_to_install(module, said):
    lacking = f"import sys; sys.modules[{module!r}] = None; from clearecho.launch import __main__"
    command = [CLEARECHO[0], "-Pc", lacking, "view"]
    env = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert said in done.stderr
    assert "Traceback" not in done.stderr


def test_a_bad_address_gets_one_message(display):
    assert "KEY@HOST" in refused("view", "--connect", "nonsense")
