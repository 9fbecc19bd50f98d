"""The viewer, in a real window on simulated frames: draw time, freshness, cost and memory."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle

import numpy as np
import psutil
from PySide6.QtWidgets import QApplication, QGridLayout, QWidget

from bench.timing import RUN_SIM, hot, show, verdict
from bench.viewer_feed import publishers, scene, send
from clearecho.hw.sim.clean import clean_image
from clearecho.nodes.viewer.app import refresh_timer, start_qt
from clearecho.nodes.viewer.feed import Moment
from clearecho.nodes.viewer.panels.ranges import COLUMNS_PER_S, HISTORY_S
from clearecho.nodes.viewer.window import Window
from clearecho.stream.bus.requests import request
from clearecho.stream.control import GetStatus

import pyqtgraph as pg  # isort: skip  (after PySide6, so that it picks that binding)

SIZE = 1280, 720
FRAMES = 50_000


class Plain(QWidget):
    """The same panels as one would first write them. Its truth images are made beforehand."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        self._images = [pg.ImageView() for _ in range(4)]
        profile, top = pg.PlotWidget(), pg.PlotWidget()
        self._profile, self._trail = profile.plot(), top.plot()
        self._people = top.plot(pen=None, symbol="o")
        self._history, self._way = np.zeros((HISTORY_S * COLUMNS_PER_S, bins)), np.zeros((60, 2))
        grid = QGridLayout(self)
        for index, panel in enumerate((*self._images, profile, top)):
            grid.addWidget(panel, *divmod(index, 3))

    def draw(self, moment: Moment, truth: np.ndarray) -> None:
        frame = moment.frame
        self._history = np.vstack((self._history[1:], frame.range_profile))
        pictures = frame.image, frame.denoised, truth, self._history
        for view, picture in zip(self._images, pictures, strict=True):
            view.setImage(picture)
        self._profile.setData(frame.range_m, 20 * np.log10(frame.range_profile))
        people = np.reshape([t.position_m[::2] for t in moment.beside["tracks"].tracks], (-1, 2))
        self._way = np.vstack((self._way, people[:1]))[-60:]
        self._people.setData(people)
        self._trail.setData(self._way)


@contextmanager
def stage() -> Iterator[None]:
    """A screen, a bus and settings of our own. Xvfb makes the figures the same over SSH."""
    before = dict(os.environ)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        os.environ.update(XDG_RUNTIME_DIR=folder, XDG_CONFIG_HOME=folder)
        stack.callback(lambda: (os.environ.clear(), os.environ.update(before)))
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x720x24"]
        server = stack.enter_context(started(command, stdout=subprocess.PIPE, text=True))
        os.environ.update(DISPLAY=f":{server.stdout.readline().strip()}", QT_QPA_PLATFORM="xcb")
        stack.callback(start_qt().shutdown)
        yield


@contextmanager
def started(command: list[str], **options: object) -> Iterator[psutil.Popen]:
    with psutil.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def opened() -> Iterator[Window]:
    window = Window("default", None)
    window.resize(*SIZE)
    window.show()
    yield window
    window.close()
    window.let_go()


def draw_time() -> None:
    moments = scene()
    truths = [clean_image(moment.beside["truth"], moment.frame)[0] for moment in moments]
    plain = Plain(len(moments[0].frame.range_profile))
    plain.resize(*SIZE)
    plain.show()
    ours, theirs = cycle(moments), cycle(zip(moments, truths, strict=True))
    with opened() as window:
        # `sync` paints, and returns once the X server has the pixels.
        times_s = hot(
            {
                "clearecho": lambda: (window.board.draw(next(ours)), QApplication.sync()),
                "ImageView and PlotWidget": lambda: (
                    plain.draw(*next(theirs)),
                    QApplication.sync(),
                ),
            },
            round_s=0.2,
        )
    plain.close()
    show(times_s)
    verdict("draw time over plain pyqtgraph's", np.divide(*times_s.values()), at_most=0.5)


def freshness() -> None:
    """A picture is at its oldest when the next one replaces it, so that is when it is timed."""
    ages_s, shown, sequences = [], None, []
    with opened() as window, started([sys.executable, "-m", "bench.viewer_feed"]) as feeder:

        def look() -> None:
            nonlocal shown
            QApplication.sync()
            if window.shown and window.shown.frame is not shown:
                ages_s.extend([shown.header.age_s] if shown else [])
                shown = window.shown.frame
                sequences.append((shown.header.sequence, shown.header.monotonic_ns / 1e9))
            if len(ages_s) >= 1000:
                timer.timeout.disconnect(look)
                QApplication.exit()

        timer = refresh_timer(window)
        timer.timeout.connect(look)
        QApplication.exec()
        feeder.kill()
        killed_s = time.monotonic()
        while not window.strip.source.text().startswith("NO FRAMES"):
            QApplication.sync()
        grey_s = time.monotonic() - killed_s
        timer.stop()
        refresh_hz = window.screen().refreshRate()
    p50, p99, worst = np.quantile(ages_s[30:], (0.5, 0.99, 1)) * refresh_hz
    fed_hz = np.divide(*np.subtract(sequences[-1], sequences[0]))
    print(f"  fed at {fed_hz:.0f} Hz, on a screen of {refresh_hz:.0f} Hz")
    print(f"  age when replaced, in refreshes: median {p50:.2f}, worst {worst:.2f}")
    verdict("the same, 99th percentile", p99, at_most=2)
    verdict("seconds from a killed source to grey", grey_s, at_most=1)


def cost() -> None:
    """Of a chain that runs flat out, in alternating spells with and without a viewer."""

    def sample(processes: list[psutil.Process]) -> np.ndarray:
        frames = next(node.frames for node in request(GetStatus()).nodes if node.type == "summary")
        return np.array([frames, time.monotonic(), *(sum(p.cpu_times()[:2]) for p in processes)])

    def spell(*processes: psutil.Process) -> np.ndarray:
        """Frames, seconds and each one's CPU seconds, between two of the summary's reports."""
        ends = []
        for wait_s in (0, 1.5):
            time.sleep(wait_s)
            last = sample(processes)
            while (now := sample(processes))[0] == last[0]:
                time.sleep(0.01)
            ends.append(now)
        return ends[1] - ends[0]

    spells: dict[str, list[np.ndarray]] = {"no viewer": [], "a viewer": [], "a frozen viewer": []}
    with started([*RUN_SIM, "--speed", "max", "--track"]) as chain:
        request(GetStatus(), timeout_s=60)
        spell()
        nodes = chain.children()
        for _ in range(2):
            spells["no viewer"].append(spell(*nodes, psutil.Process()))
            with started([*RUN_SIM[:4], "view"]) as viewer:
                time.sleep(2)
                spells["a viewer"].append(spell(*nodes, viewer))
                viewer.send_signal(signal.SIGSTOP)
                spells["a frozen viewer"].append(spell(*nodes, viewer))
                viewer.kill()
    for name, rows in spells.items():
        frames, elapsed_s, *nodes_s, viewer_s = np.sum(rows, axis=0)
        share = f", and the viewer takes {viewer_s / elapsed_s:.0%} of a core" * (
            name == "a viewer"
        )
        print(
            f"  with {name}: {frames / elapsed_s:.0f} frames/s, each for "
            f"{1e6 * sum(nodes_s) / frames:.0f} µs of the chain's CPU{share}"
        )


def memory() -> None:
    """Every frame goes over the bus and is drawn."""
    moments, sizes_mib = scene(), []
    with opened() as window, publishers() as outputs:
        for sequence in range(FRAMES + 1):
            while not (window.shown and window.shown.frame.header.sequence == sequence):
                send(outputs, moments, sequence)
                window.refresh()
            QApplication.sync()
            if sequence % (FRAMES // 10) == 0:
                sizes_mib.append(psutil.Process().memory_info().rss / 2**20)
    print(f"  RSS at every {FRAMES // 10:,} frames, MiB:", *(f"{mib:.1f}" for mib in sizes_mib))
    rise_mib = np.max(sizes_mib[1:] - np.minimum.accumulate(sizes_mib[1:]))
    print(f"  largest rise after the first tenth: {rise_mib:.1f} MiB")


def run() -> None:
    if not shutil.which("Xvfb"):
        print("  needs the system package xvfb")
        return
    with stage():
        for part in (draw_time, freshness, cost, memory):
            part()
