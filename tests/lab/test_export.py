"""`clearecho export`: each form is read back by another library, and compared with `process`."""

import csv
import os
import pty
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from foxglove_schemas_protobuf.RawImage_pb2 import RawImage
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from mcap.reader import make_reader
from msgspec.structs import replace
from PIL import Image, ImageSequence

from clearecho.hw.sim.scenes import SCENES
from clearecho.lab.export import picture
from clearecho.launch.cli import cli
from clearecho.stream.arrays import WALABOT
from clearecho.stream.errors import UserError
from support import CLEARECHO, clearecho, record, refused, simulated

SPAN = ("--start", "2", "--end", "3")
FRAMES = slice(60, 90)


def export(*args):
    """In this process, which spares each call the start of numba."""
    result = CliRunner().invoke(cli, ["export", *map(str, args)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "walk.mcap"
    return record(path, simulated(105, scene=SCENES["quiet"]))


@pytest.fixture(scope="module")
def processed(walk):
    clearecho("process", walk, "-o", walk.with_suffix(".npz"))
    return np.load(walk.with_suffix(".npz"))


@pytest.fixture
def one_pair(tmp_path):
    return record(tmp_path / "one.mcap", simulated(45, array=replace(WALABOT, pairs=((1, 2),))))


def test_the_arrays_of_a_span_are_those_of_process(walk, processed, tmp_path):
    export(walk, "-o", tmp_path / "out.npz", *SPAN)
    part = np.load(tmp_path / "out.npz")
    assert set(part) == set(processed)
    assert part["origin"] == "simulated"
    for name in ("time_s", "image", "denoised", "range_profile"):
        assert np.array_equal(part[name], processed[name][FRAMES]), name


def test_the_table_holds_the_tracks_and_their_origin(walk, processed, tmp_path):
    export(walk, "-o", tmp_path / "out.CSV")
    with (tmp_path / "out.CSV").open() as file:
        rows = list(csv.DictReader(file))
    table = [[float(row[key]) for key in ("frame", "id", "x_m", "y_m", "z_m")] for row in rows]
    assert len(table) > 30
    assert np.allclose(table, processed["tracks"], atol=1e-3)
    assert {row["origin"] for row in rows} == {"simulated"}
    assert np.median([float(row["vx_m_per_s"]) for row in rows]) < -0.3  # the walk is towards −x


def test_the_mcap_follows_foxgloves_published_schema(walk, processed, tmp_path):
    export(walk, "-o", tmp_path / "out.mcap", *SPAN)
    with (tmp_path / "out.mcap").open("rb") as file:
        entries = list(make_reader(file, validate_crcs=True).iter_messages())
    schema = entries[0][0]
    assert (schema.name, schema.encoding) == ("foxglove.RawImage", "protobuf")
    # Foxglove decodes with nothing but the schema in the file, so that must be whole.
    pool, files = descriptor_pool.DescriptorPool(), descriptor_pb2.FileDescriptorSet()
    for proto in files.FromString(schema.data).file:
        pool.Add(proto)
    stored = pool.FindMessageTypeByName(schema.name)
    assert stored.file.serialized_pb == RawImage.DESCRIPTOR.file.serialized_pb

    pictures, times_ns = {}, set()
    for _, channel, message in entries:
        assert channel.message_encoding == "protobuf"
        image = message_factory.GetMessageClass(stored).FromString(message.data)
        assert (image.encoding, image.step) == ("32FC1", 4 * image.width)
        assert image.timestamp.seconds * 10**9 + image.timestamp.nanos == message.log_time
        pixels = np.frombuffer(image.data, "<f4").reshape(image.height, image.width)
        pictures.setdefault(channel.topic, []).append(pixels[::-1].squeeze())
        times_ns.add(message.log_time)
    for name in ("image", "denoised", "range_profile"):
        assert np.array_equal(pictures.pop(f"/simulated/{name}"), processed[name][FRAMES])
    assert not pictures
    assert np.diff(sorted(times_ns)) == pytest.approx(1e9 / 30, abs=2)


def test_the_gif_shows_both_images_upright_and_in_real_time(walk, processed, tmp_path):
    export(walk, "-o", tmp_path / "out.gif", *SPAN)
    with Image.open(tmp_path / "out.gif") as gif:
        assert gif.info["loop"] == 0
        shots = [
            (shot.info["duration"], np.asarray(shot.convert("L")))
            for shot in ImageSequence.Iterator(gif)
        ]
    assert sum(stay_ms for stay_ms, _ in shots) == pytest.approx(1000, abs=20)
    for name, left in (("image", picture.LEFT), ("denoised", picture.RIGHT)):
        area = shots[3][1][picture.TOP :, left:][: picture.SIDE, : picture.SIDE]
        small = np.asarray(Image.fromarray(area).resize((31, 31)))[::-1]
        assert np.corrcoef(small.flat, processed[name][FRAMES][6].flat)[0, 1] > 0.98


def test_the_gif_says_where_its_frames_came_from(tmp_path):
    banners = set()
    for origin in ("live", "simulated", "imported"):
        frames = [replace(f, header=replace(f.header, origin=origin)) for f in simulated(1)]
        export(record(tmp_path / "in.mcap", frames), "-o", tmp_path / f"{origin}.gif")
        with Image.open(tmp_path / f"{origin}.gif") as gif:
            banners.add(np.asarray(gif)[: picture.BANNER].tobytes())
    assert len(banners) == 3


def test_frames_with_no_angles_give_what_they_have(one_pair, tmp_path):
    export(one_pair, "-o", tmp_path / "out.gif")
    with Image.open(tmp_path / "out.gif") as gif:
        assert gif.n_frames == 23
    export(one_pair, "-o", tmp_path / "out.mcap")
    with (tmp_path / "out.mcap").open("rb") as file:
        channels = make_reader(file).get_summary().channels.values()
    assert [channel.topic for channel in channels] == ["/simulated/range_profile"]
    with pytest.raises(UserError, match="give no positions"):
        export(one_pair, "-o", tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("-o", "out.avi"), "must end in one of"),
        (("-o", "out.gif", "--start", "9"), "It lasts 3.47 s"),
        (("-o", "out.npz", "--start", "2.01", "--end", "2.02"), "no frame in that span"),
        (("-o", "out.gif", "--start", "2", "--end", "1"), "later than --start"),
        (("-o", "out.csv", "--end", "0.2"), "learning the background"),
        (("-o", "out.gif", "--model", "absent"), "no model absent"),
        (("-o", "kept.gif"), "--force"),
    ],
)
def test_a_refusal_leaves_no_file(walk, tmp_path, monkeypatch, args, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.gif").write_text("mine")
    with pytest.raises(UserError, match=said):
        export(walk, *args)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_recording_is_never_overwritten_or_added_to(tmp_path):
    segment = record(tmp_path / "000000.mcap", simulated(3))
    for source in (segment, tmp_path):
        assert "also an input" in refused("export", source, "-o", segment, "--force")
    with pytest.raises(UserError, match="pass for a segment"):
        export(tmp_path, "-o", tmp_path / "out.mcap")


def test_too_long_a_gif_is_refused(tmp_path):
    path = record(tmp_path / "long.mcap", simulated(3, rate_hz=1 / 400))
    with pytest.raises(UserError, match="at most 600 s"):
        export(path, "-o", tmp_path / "out.gif")


def test_a_terminal_gets_a_progress_bar(walk, tmp_path):
    ours, theirs = pty.openpty()
    command = [*CLEARECHO, "export", walk, "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        said = b""
        while b"Wrote" not in said:
            said += os.read(ours, 1 << 16)
    os.close(ours)
    assert process.returncode == 0
    assert b"Exporting" in said
    assert b"100%" in said
