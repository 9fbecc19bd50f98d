"""Other people's real recordings, through the commands."""

import numpy as np
import pytest

from clearecho.stream import open_recording
from clearecho.stream.arrays import EU_BAND, Band
from support import clearecho, figures, shared


def test_wood_echoes_land_at_their_ranges(tmp_path):
    folder = shared("data/walabot_traces")
    ranges_m = {"47cm_wood_bg": 0.285, "62cm_wood": 0.465, "62cm_wood_bg": 0.62}
    room, wood, out = tmp_path / "room.mcap", tmp_path / "wood.mcap", tmp_path / "out.npz"
    clearecho("import", folder / "86cm_wood_bg.csv", "-o", room)
    clearecho("import", *(folder / f"{name}.csv" for name in ranges_m), "-o", wood)
    clearecho("process", wood, "-o", out, "--background", room)

    assert open_recording(room).first.array.band == EU_BAND
    result = np.load(out)
    found_m = result["range_m"][result["range_profile"].argmax(axis=1)]
    assert found_m == pytest.approx(list(ranges_m.values()), abs=0.05)
    assert "image" not in result


def test_the_short_range_scan_has_its_67_tones(tmp_path):
    path = shared("data/walabot_traces/short_range_line_scan.npz")
    clearecho("import", path, "-o", tmp_path / "scan.mcap")
    frames = list(open_recording(tmp_path / "scan.mcap"))
    assert len(frames) == 21
    assert frames[0].array.pairs == ((14, 15),)
    assert frames[0].array.band == Band(start_hz=6.325e9, step_hz=25e6, count=67)


def test_the_walk_imports_and_replays(tmp_path):
    path, walk = shared("data/walabot_people/threeD_walk_a_data_0.npy"), tmp_path / "walk.mcap"
    said = clearecho("import", path, "-o", walk).stderr
    assert "10 to 180 cm" in said
    assert "5 Hz" in said
    assert np.array_equal([frame.voxels for frame in open_recording(walk)], np.load(path))
    assert figures("replay", walk, "--speed", "max")["frames_received"] == 30
