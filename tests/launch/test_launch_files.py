import re

import pytest

from clearecho.launch.launch_file import SHIPPED, read_launch_file
from clearecho.stream import subscribe
from clearecho.stream.errors import UserError
from support import ROOT, figures, record, refused, simulated, status, wait_for

CHAIN = "[nodes.sim]\n[nodes.imager]\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[node.sim]", "`node` is not a setting. Did you mean `nodes`?"),
        ("[nodes.sim]\nrate = 5", "`nodes.sim.rate` is not a setting. Did you mean `rate_hz`?"),
        ("[nodes.a]\ntype = 'Imagr'", "nodes.a.type: there is no `Imagr`. Did you mean `imager`?"),
        (
            CHAIN + "imaging.max_range = 3",
            "`nodes.imager.imaging.max_range` is not a setting. Did you mean `max_range_m`?",
        ),
        (CHAIN + "input = 'simm'", "nodes.imager.input: `simm` is not a node. Did you mean `sim`?"),
        (CHAIN + "[nodes.recorder]\ninput = 'imager'\noutput = 'x'", "`imager` publishes no raw"),
        (CHAIN + "[nodes.b]\ntype = 'sim'", "nodes.imager.input is needed, to choose from: sim, b"),
        (CHAIN + "imaging.background = 'no.mcap'", "nodes.imager.imaging.background: there is no"),
        (CHAIN + "imaging.min_range_m = 9", "nodes.imager: The range gate"),
        (CHAIN + "input = 'key@host'", "not a gateway's address"),
        (CHAIN + "[nodes.denoiser]\nmodel = 'nope.npz'", "nodes.denoiser.model: There is no model"),
        ("[nodes.denoiser]", "no node publishes the image"),
        ("[nodes.sim]\nrate_hz = -1", "nodes.sim.rate_hz: Expected `float` >= 0.01"),
        ("[nodes.sim]\nrate_hz = nan", "nodes.sim.rate_hz"),
        ("[nodes.sim]\narray = 'ideal'", "Did you mean `ideal-4x4`?"),
        ("[nodes.sim]\nscene = 'party'", "nodes.sim.scene: there is no `party`"),
        ("[nodes.replay]", "missing required field `recording`"),
        ("[nodes.'a b']", "named with"),
        ("[nodes.sim]\nrate_hz = 3,5", "line 2"),
        ("", "it needs from 1"),
        (
            "[nodes.a]\ntype='python'\nfile='x.toml'\npublishes='raw'\ninput='b'\n"
            "[nodes.b]\ntype='python'\nfile='x.toml'\npublishes='raw'\ninput='a'",
            "in a circle",
        ),
    ],
)
def test_a_mistake_is_named_with_its_key(tmp_path, text, message):
    (tmp_path / "x.toml").write_text(text)
    with pytest.raises(UserError, match=re.escape(message)):
        read_launch_file(str(tmp_path / "x.toml"))


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = SHIPPED["simulator"].read_text()
    (tmp_path / "x.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_launch_file(str(tmp_path / "x.toml")) == read_launch_file("simulator")


def test_options_that_a_launch_file_would_ignore_are_refused():
    assert "--scene" in refused("run", "simulator", "--scene", "two")


def test_the_simulator_file_runs():
    assert figures("run", ROOT / "launch/simulator.toml", "--frames", 5)["frames_received"] == 5


def test_the_replay_file_runs(start, tmp_path):
    record(tmp_path / "recording.mcap", simulated(5))
    start("run", "replay", cwd=tmp_path)
    assert next(subscribe("tracks")).header.source == "replay"


def test_two_sensors_run_side_by_side(start):
    start("run", "two-sensors", "--headless")
    buses = {sensor.name: sensor.bus for sensor in wait_for(status).sensors}
    assert buses == {"hall": "default", "bedroom": "default-bedroom"}
    for name, bus in buses.items():
        assert next(f for f in subscribe("tracks", bus=bus) if f.tracks).header.sensor == name


def test_the_documented_node_of_ones_own_runs(start, tmp_path):
    page = (ROOT / "docs/launch.md").read_text().split("## A node of your own")[1]
    code, table = (re.search(rf"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "toml"))
    (tmp_path / "zone.py").write_text(code)
    (tmp_path / "x.toml").write_text(CHAIN + "[nodes.tracker]\n" + table)
    chain = start("run", tmp_path / "x.toml")
    assert any("entered" in line for line in chain.stderr)
    inside = [
        track
        for frame, _ in zip(subscribe("tracks"), range(20), strict=False)
        for track in frame.tracks
    ]
    assert inside
    assert all(track.position_m[2] < 2.0 for track in inside)


def test_a_node_may_take_its_frames_in_several_loops(tmp_path):
    (tmp_path / "twice.py").write_text(
        "def run(options, node):\n"
        "    frames = [next(node.frames()), *node.frames(), *node.frames()]\n"
        "    assert [frame.header.sequence for frame in frames] == list(range(400))\n"
    )
    record(tmp_path / "x.mcap", simulated(400))
    (tmp_path / "x.toml").write_text(
        "nodes.replay = {recording = 'x.mcap', speed = 'max'}\n"
        "nodes.twice = {type = 'python', file = 'twice.py', input = 'replay'}"
    )
    result = figures("run", tmp_path / "x.toml")
    assert (result["frames_sent"], result["restarts"]) == (400, 0)
