"""The headless summary, as a terminal shows it."""

import fcntl
import os
import pty
import struct
import subprocess
import termios

import numpy as np
import pyte
import pytest

from clearecho.nodes.terminal import GAP, SIDE, UPPER_HALF
from clearecho.stream.bus.publisher import Publisher
from spots import spot
from support import CLEARECHO, clearecho

START = (
    "from clearecho.nodes import protocol, settings, start;"
    "start.run_node(settings.Summary(), protocol.Wiring())"
)


@pytest.fixture
def terminal():
    """Run the summary on a terminal of some size. Gives its screen, and a wait for a condition."""
    ours, theirs = pty.openpty()
    processes = []

    def terminal(columns, **env):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        env = os.environ | {"TERM": "xterm", "COLORTERM": "truecolor", "NO_COLOR": ""} | env
        processes.append(subprocess.Popen([CLEARECHO[0], "-Pc", START], stderr=theirs, env=env))
        screen = pyte.Screen(columns, 24)
        stream = pyte.ByteStream(screen)

        def until(words):
            while words not in screen.display[0] or (screen.cursor.x, screen.cursor.y) != (0, 0):
                stream.feed(os.read(ours, 1 << 16))

        return screen, until

    yield terminal
    for process in processes:
        process.kill()
        process.wait()
    os.close(ours)
    os.close(theirs)


def pixels(screen, left):
    """The red, green and blue of a picture on the screen, with its lowest row first."""
    rows = [[screen.buffer[1 + y][left + x] for x in range(SIDE)] for y in range(SIDE // 2)]
    assert {cell.data for row in rows for cell in row} == {UPPER_HALF}
    halves = [[getattr(cell, half) for cell in row] for row in rows for half in ("fg", "bg")]
    return np.array([[list(bytes.fromhex(colour)) for colour in row] for row in halves])[::-1]


def send(frame):
    with Publisher("denoised", readers=["summary"]) as publisher:
        publisher.wait_for_readers()
        publisher.send(frame())


@pytest.mark.parametrize("source", ["live", "simulated", "replay"])
def test_both_images_are_drawn_under_what_they_are(terminal, source):
    screen, until = terminal(80)
    send(lambda: spot(source))
    until("echo at 2.00 m")
    assert screen.display[0].startswith(source.upper())
    for left, angles_deg in ((0, (-15, 30)), (SIDE + len(GAP), (21, -24))):
        light = pixels(screen, left).sum(axis=2)
        found = np.unravel_index(light.argmax(), light.shape)
        assert np.linspace(-45, 45, SIDE)[list(found)] == pytest.approx(angles_deg, abs=5)
    assert screen.display[1 + SIDE // 2].split() == ["image", "denoised"]


def test_old_images_are_grey(terminal):
    screen, until = terminal(80)
    send(lambda: spot("live", age_s=5))
    until("NO FRAMES")
    colours = pixels(screen, 0)
    assert np.ptp(colours, axis=2).max() == 0
    assert np.ptp(colours) > 0


@pytest.mark.parametrize(
    ("columns", "env"), [(40, {}), (80, {"NO_COLOR": "1"}), (80, {"PYTHONIOENCODING": "ascii"})]
)
def test_a_terminal_that_cannot_show_them_gets_the_line_alone(terminal, columns, env):
    screen, until = terminal(columns, **env)
    send(lambda: spot("simulated"))
    until("SIMULATED")
    assert not "".join(screen.display[1:]).strip()


def test_a_log_gets_no_escape_codes():
    done = clearecho("run", "--source", "sim", "--headless", "--frames", 5)
    assert "SIMULATED" in done.stderr
    assert "\x1b" not in done.stderr
