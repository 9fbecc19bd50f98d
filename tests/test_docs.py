"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest

from support import ROOT, clearecho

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


def test_the_recording_examples_run(tmp_path):
    for line in blocks("recordings.md", "sh")[0].splitlines():
        clearecho(*shlex.split(line)[1:], cwd=tmp_path)
    script = blocks("recordings.md", "python")[0]
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.count("(40, 137)") == 90


@pytest.mark.parametrize("page", ["live.md", "formats.md"])
def test_the_clients_get_frames(start, tmp_path, page):
    start("run", "--source", "sim", "--headless")
    (tmp_path / "stream.py").write_text("raise SystemExit('a file of the user shadows ours')")
    command = [sys.executable, "-u", "-c", blocks(page, "python")[0]]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as client:
        line = client.stdout.readline()
        client.terminate()
    assert line.lower().startswith("simulated ")
