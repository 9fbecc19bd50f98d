"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
import pytest

from clearecho.launch.cli import cli
from clearecho.launch.launch_file import SHIPPED
from clearecho.stream import subscribe
from clearecho.stream.arrays import WALABOT
from clearecho.stream.tones import to_traces
from support import ROOT, blob_pairs, clearecho, random_model, record, saved, simulated

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def commands(page):
    code = "".join(re.findall(r"```(?:sh|text)\n(.*?)```", page.read_text(), re.S))
    lines = re.findall(
        r"^(?:\w+\$ +)?clearecho (.*?)&?$", code.replace("[--quick]", "--quick"), re.M
    )
    return [shlex.split(line, comments=True) for line in lines]


def traces(count):
    return [to_traces(raw.tones, WALABOT.band, 8192) for raw in simulated(count)]


def frame_files(path):
    path.mkdir()
    for index, frame in enumerate(traces(2)):
        np.save(path / f"frame{index}.npy", frame[0])


def noise(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)) @ (1, 1j)


# The files that the manual takes a reader to have.
INPUTS = {
    r".*\.mcap": lambda path: record(path, simulated(40, 10)),
    r"mine.npz|MODEL": lambda path: saved(random_model(), path),
    r"TEST.npz|TRAIN.npz": lambda path: np.savez(path, **blob_pairs(40, (31, 31))),
    "capture.npz": lambda path: np.savez(
        path, signals=traces(2), pairs=WALABOT.pairs, dt=1 / 8192 / WALABOT.band.step_hz
    ),
    "frames/": frame_files,
    "images.npy": lambda path: np.save(path, np.full((3, 9, 19, 28), 7, np.uint8)),
    r"iq.npy|tones.npy": lambda path: np.save(path, noise(200, 8)),
    "walk.npy": lambda path: np.save(path, noise(20, 480).real),
    "taps.npy": lambda path: np.save(path, noise(20, 16, 6)),
    "my-house.toml": lambda path: path.write_text(SHIPPED["simulator"].read_text()),
}
# These need a Walabot, another host, a window or minutes. Here they are only parsed, and the tests
# of their own features run them.
ELSEWHERE = (
    r"doctor|calibrate|node .*|view.*|keys allow .*|study .*|run( --record \S+| breathing)?"
    r"|learn .*|.* site.onnx|.* idle.mcap|walls .*|train pairs.npz .*|evaluate --model .*"
)


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(start, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    for words in commands(page):
        for before, word in pairwise(words):
            if before in ("-o", "--record"):
                Path(word).unlink(missing_ok=True)
            elif not Path(word).exists():
                for make in (make for name, make in INPUTS.items() if re.fullmatch(name, word)):
                    make(Path(word))
        if re.fullmatch(ELSEWHERE, " ".join(words)):
            assert_parses(words)
        elif words[0] in ("run", "replay") and "--frames" not in words:
            frames = subscribe("raw")
            chain = start(*words)
            assert next(frames).header.source in ("simulated", "replay")
            chain.terminate()
            assert chain.wait() == 0, chain.stderr.read()
        else:
            clearecho(*words, *["--speed", "max"] * (words[0] == "run"))


def assert_parses(words):
    command = cli
    while isinstance(command, click.Group):
        command, words = command.get_command(None, words[0]), words[1:]
    command.make_parser(click.Context(command)).parse_args(words)


def test_the_example_that_reads_a_recording_runs(tmp_path):
    record(tmp_path / "room.mcap", simulated(3))
    assert output_of(blocks("recordings.md", "python")[0], tmp_path).count("(40, 137)") == 3


def test_the_example_that_denoises_runs(tmp_path):
    script = blocks("models.md", "python")[0] + "print(each_alone.shape, in_order.shape)"
    assert output_of(script, tmp_path) == "(5, 31, 31) (5, 31, 31)\n"


def test_the_example_of_signatures_runs(start, tmp_path):
    start("run", "corner", "--headless")
    script = "import numpy; iq = numpy.ones(500, complex)\n" + blocks("signatures.md", "python")[-1]
    assert first_line_of(script, tmp_path).endswith(" Hz\n")


def output_of(script, folder):
    return subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)


def first_line_of(script, folder):
    command = [sys.executable, "-u", "-c", script]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as client:
        line = client.stdout.readline()
        client.terminate()
    return line


@pytest.mark.parametrize("page", ["live.md", "formats.md"])
def test_the_clients_get_frames(start, tmp_path, page):
    start("run", "--source", "sim", "--headless")
    (tmp_path / "stream.py").write_text("raise SystemExit('a file of the user shadows ours')")
    assert first_line_of(blocks(page, "python")[0], tmp_path).lower().startswith("simulated ")
