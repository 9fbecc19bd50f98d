"""Every form of file gives the frames that were put in it, or one message that names the cause."""

import contextlib
import tracemalloc
from itertools import permutations
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from clearecho.hw.importers import binary
from clearecho.hw.importers.files import Import, in_natural_order
from clearecho.hw.importers.matlab import mat_arrays
from clearecho.hw.importers.settings import ImportSettings
from clearecho.stream import open_recording
from clearecho.stream.arrays import EU_BAND, WALABOT
from clearecho.stream.errors import UserError
from clearecho.stream.tones import to_traces
from support import clearecho, refused, simulated

PAIRS = ((4, 1), (1, 17), (18, 4))
STEP_S = 19.53125e-12
TONES = np.array([raw.tones for raw in simulated(4, array=replace(WALABOT, pairs=PAIRS))])
SIGNALS = np.array([to_traces(tones, EU_BAND, 4096) for tones in TONES])
TRACE, TIMES = SIGNALS[0, 0], np.arange(4096) * STEP_S
CAPTURE = {"signals": SIGNALS, "pairs": PAIRS, "dt": STEP_S}


def imported(*paths, **settings):
    return list(Import(in_natural_order(paths), ImportSettings(**settings)))


def assert_holds(frames, tones, pairs=None):
    assert all(frame.array.band == EU_BAND for frame in frames)
    assert pairs is None or frames[0].array.pairs == pairs
    got = np.array([frame.tones for frame in frames])
    np.testing.assert_allclose(got, np.reshape(tones, got.shape), atol=1e-7)


def table(*columns, delimiter=",", style="{:.9e}"):
    rows = zip(*columns, strict=True)
    return "".join(delimiter.join(map(style.format, row)) + "\n" for row in rows)


COLUMN, TIMED = table(TRACE), table(TIMES, TRACE)
ONE_TRACE = {
    "column": COLUMN,
    "row": table(*TRACE[:, None]),
    "printed list": str(TRACE.tolist()),
    "time and amplitude": TIMED,
    "amplitude and time": table(TRACE, TIMES),
    "time and amplitude in rows": "time," + table(*TIMES[:, None]) + "a," + table(*TRACE[:, None]),
    "nanoseconds, rounded": "t (ns),a\n" + table(TIMES * 1e9, TRACE, style="{:.6f}"),
    "late start": table(TIMES + 100 * STEP_S, np.roll(TRACE, -100)),
    "pandas": ",0\n" + "".join(f"{row},{value}\n" for row, value in enumerate(TRACE)),
    "pandas without index": "0\n" + COLUMN,
    "titles and blanks": "Wood, 47 cm\nGain,5\n\n# note\nt,a\n,\n" + TIMED + "\n\nEnd\n",
    "remarks": TIMED.replace("\n", ",seen by me\n"),
    "tabs": TIMED.replace(",", "\t"),
    "spaces": table(TIMES, TRACE, delimiter="   ", style="{: .9e}"),
    "decimal commas": COLUMN.replace(".", ","),
    "semicolons": "Zeit;Wert\n" + TIMED.replace(",", ";").replace(".", ","),
    "quoted": table(TIMES, TRACE, style='"{:.9e}"').replace(".", ","),
}


@pytest.mark.parametrize("form", ONE_TRACE)
def test_one_trace_in_any_form(tmp_path, form):
    (tmp_path / "a.csv").write_text(ONE_TRACE[form])
    assert_holds(imported(tmp_path / "a.csv"), TONES[0, 0])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_windows_saves_it(tmp_path, encoding):
    title = "" if encoding == "utf-8-sig" else "t (µs),a\n"
    (tmp_path / "a.txt").write_text(title + TIMED, encoding, newline="\r\n")
    assert_holds(imported(tmp_path / "a.txt"), TONES[0, 0])


@pytest.mark.parametrize("title", ["{}-{}", "tx{}_rx{}", '"({}, {})"', "RX {1} TX {0}"])
def test_a_column_for_each_pair_and_a_file_for_each_frame(tmp_path, title):
    for number, traces in zip((1, 2, 10, 11), SIGNALS, strict=True):
        order = [0, 1, 2] if number == 1 else [2, 0, 1]
        header = ",".join(["time", *(title.format(*PAIRS[at]) for at in order)])
        (tmp_path / f"frame{number}.csv").write_text(
            f"{header}\ns,V,V,V\n{table(TIMES, *traces[order])}"
        )
    frames = imported(tmp_path, rate_hz=4)
    assert_holds(frames, TONES, PAIRS)
    assert [frame.header.time_s for frame in frames] == [0, 0.25, 0.5, 0.75]


def with_line(number, text):
    lines = TIMED.splitlines(keepends=True)
    return "".join([*lines[: number - 1], text, *lines[number:]])


BAD_TEXT = {
    "line 3000: the trace ends": "".join(TIMED.splitlines(keepends=True)[:3000]),
    "line 77: nan is not finite": with_line(77, "1e-9,nan\n"),
    "line 1: inf is not finite": with_line(1, "0,inf\n"),
    "line 2: 'N/A' is not a number": "t,a\n" + with_line(1, "0,N/A\n"),
    "line 78: there are 1 values": with_line(78, "1e-9\n"),
    "line 79: 'oops' is not a number": with_line(79, "1e-9,oops\n"),
    "line 80: the time jumps": with_line(80, "5e-9,0.1\n"),
    "no table of numbers": "",
    "no band of tones": table(np.random.default_rng(0).normal(size=4096)),
    "--pairs.*--axes samples,frames": table(*SIGNALS[0]),
    "from 1 to 18": "0-1\n" + COLUMN,
}


@pytest.mark.parametrize("words", BAD_TEXT)
def test_bad_text_is_refused_with_its_line(tmp_path, words):
    (tmp_path / "a.csv").write_text(BAD_TEXT[words])
    with pytest.raises(UserError, match=words):
        imported(tmp_path / "a.csv")


def test_the_profile_is_told_from_the_band_and_a_wrong_one_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text(table(to_traces(TONES[0], EU_BAND, 8192)[0]))
    assert_holds(imported(tmp_path / "a.csv"), TONES[0, 0])
    (tmp_path / "a.csv").write_text(COLUMN)
    assert_holds(imported(tmp_path / "a.csv", profile="narrow"), TONES[0, 0])
    with pytest.raises(UserError, match="the narrow profile's"):
        imported(tmp_path / "a.csv", profile="short-range")


def save_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            file[name] = np.atleast_2d(value).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


SAVERS = {
    "plain.npz": lambda path, variables: np.savez(path, **variables),
    "packed.npz": lambda path, variables: np.savez_compressed(path, **variables),
    "v7.mat": lambda path, variables: scipy.io.savemat(path, variables, do_compression=True),
    "v6.mat": scipy.io.savemat,
    "struct.mat": lambda path, variables: scipy.io.savemat(path, {"capture": variables}),
    "v73.mat": save_v73,
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_capture_keeps_its_pairs_and_times(tmp_path, name):
    SAVERS[name](tmp_path / name, CAPTURE | {"time": 1.7e9 + np.array([0, 0.5, 0.75, 2])})
    frames = imported(tmp_path / name)
    assert_holds(frames, TONES, PAIRS)
    assert [frame.header.time_s for frame in frames] == [0, 0.5, 0.75, 2]
    assert (frames[0].header.wall_ns, frames[0].header.origin) == (1.7e18, "imported")


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("memory", "CF")
def test_any_order_of_axes(tmp_path, monkeypatch, order, memory):
    monkeypatch.setattr(binary, "BLOCK_BYTES", 3 * SIGNALS[0].nbytes)
    np.save(tmp_path / "a.npy", np.asarray(SIGNALS.transpose(order), ">f8", order=memory))
    assert_holds(imported(tmp_path / "a.npy", pairs="4-1, 1-17, 18-4"), TONES, PAIRS)


def test_what_is_ambiguous_names_its_option(tmp_path):
    npy, npz = tmp_path / "a.npy", tmp_path / "a.npz"
    np.save(npy, SIGNALS[:3].swapaxes(0, 1))
    with pytest.raises(UserError, match="--pairs"):
        imported(npy)
    with pytest.raises(UserError, match="--axes pairs,frames,samples"):
        imported(npy, pairs=str(PAIRS))
    assert_holds(imported(npy, pairs=str(PAIRS), axes="pairs,frames,samples"), TONES[:3])
    np.savez(npz, before=TRACE, after=SIGNALS[1, 0])
    with pytest.raises(UserError, match="--variable"):
        imported(npz)
    assert_holds(imported(npz, variable="after"), TONES[1, 0])


def test_what_get_signal_returns_and_an_empty_first_frame(tmp_path):
    np.save(tmp_path / "a.npy", (TRACE, TIMES))
    assert_holds(imported(tmp_path / "a.npy"), TONES[0, 0])
    shown = np.arange(4)[:, None, None] > 0
    np.savez(tmp_path / "a.npz", **CAPTURE | {"signals": (SIGNALS * shown).astype(np.float32)})
    assert_holds(imported(tmp_path / "a.npz"), TONES * shown)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"signals": SIGNALS * np.array([1, 1, np.nan, 1])[:, None, None]}, "frame 3"),
        ({"signals": SIGNALS.astype(complex)}, "real numbers"),
        ({"signals": np.array([{}])}, "real numbers"),
        ({"signals": SIGNALS[:0]}, "shape"),
        ({"pairs": PAIRS[:2]}, "2 pairs are named"),
        ({"pairs": [(1, 2), (1, 2), (1, 3)]}, "twice"),
        ({"pairs": [(0, 1), (0, 2), (0, 3)]}, "from 1 to 18"),
        ({"dt": 0.0195}, "seconds"),
        ({"time": [0, 1, 0.5, 2]}, "backwards at frame 3"),
        ({"time": [0, 1]}, "2 times for 4 frames"),
        ({"time": 1.7e12 + np.arange(4)}, "not in seconds"),
    ],
)
def test_a_bad_capture_is_refused_with_the_cause(tmp_path, change, words):
    np.savez(tmp_path / "a.npz", **CAPTURE | change)
    with pytest.raises(UserError, match=words):
        imported(tmp_path / "a.npz")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for name, save in SAVERS.items():
        save(folder / name, CAPTURE | {"signals": SIGNALS[:1]})
    np.save(folder / "a.npy", TRACE)
    (folder / "a.csv").write_text(TIMED)
    return folder


@pytest.mark.parametrize("name", ["a.csv", "a.npy", "plain.npz", "packed.npz", "v6.mat", "v7.mat"])
@given(
    place=st.integers(-200, 400) | st.integers(0, 10**6), damage=st.none() | st.binary(max_size=4)
)
def test_a_damaged_file_gives_sane_frames_or_a_message(samples, name, place, damage):
    data, path = (samples / name).read_bytes(), samples / f"damaged-{name}"
    place %= len(data)
    rest = b"" if damage is None else damage + data[place + len(damage) :]
    path.write_bytes(data[:place] + rest)
    with contextlib.suppress(UserError):
        assert all(np.isfinite(frame.tones).all() for frame in imported(path))
        assert damage is not None or name.endswith((".csv", ".mat"))  # which have no end mark


@pytest.mark.parametrize("name", ["plain.npz", "packed.npz", "v6.mat", "v7.mat", "v73.mat"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, name):
    monkeypatch.setattr(binary, "BLOCK_BYTES", 1 << 20)

    def peak_bytes(repeats):
        signals = np.tile(SIGNALS.round(4), (repeats, 1, 1))
        SAVERS[name](tmp_path / name, CAPTURE | {"signals": signals})
        frames = Import([tmp_path / name], ImportSettings())
        tracemalloc.start()
        assert sum(1 for _ in frames) == len(signals)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(32) < 1.5 * peak_bytes(8)


def test_get_raw_image_needs_its_arena(tmp_path):
    path, voxels = tmp_path / "a.npy", np.random.default_rng(0).integers(0, 256, (3, 9, 7, 20))
    np.save(path, voxels)
    with pytest.raises(UserError, match="--range-cm"):
        imported(path)
    arena = {"theta_deg": (-20, 20), "phi_deg": (-30, 30), "range_cm": (30, 220)}
    frames = imported(path, **arena)
    assert np.array_equal([frame.voxels for frame in frames], voxels)
    assert (frames[0].arena.range_m, frames[2].header.time_s) == ((0.3, 2.2), 0.4)
    np.save(path, voxels / 255)
    with pytest.raises(UserError, match="0 to 255"):
        imported(path, **arena)


def test_the_command_leaves_no_partial_output_and_overwrites_only_by_force(tmp_path):
    for number in range(12):
        (tmp_path / f"{number}.csv").write_text(with_line(9, "0,x\n") if number == 11 else TIMED)
    out = tmp_path / "out.mcap"
    assert "11.csv, line 9" in refused("import", tmp_path, "-o", out)
    assert len(list(tmp_path.iterdir())) == 12
    clearecho("import", tmp_path / "0.csv", "-o", out)
    assert "--force" in refused("import", tmp_path / "1.csv", "-o", out)
    refused("import", tmp_path, "-o", out, "--force")
    assert_holds(list(open_recording(out)), TONES[0, 0])


def test_matlabs_own_files_read_as_scipy_reads_them():
    """SciPy ships files from several MATLAB releases, in both byte orders."""
    compared = 0
    for path in Path(scipy.io.matlab.__file__).parent.glob("tests/data/test*_[567].*.mat"):
        for name, stored in mat_arrays(path).items():
            if stored.dtype.kind != "c" and "hdf5" not in path.name and all(stored.shape):
                variables = scipy.io.loadmat(path, simplify_cells=True)
                fields = (v for v in variables.values() if isinstance(v, dict) and name in v)
                assert np.array_equal(stored.whole().squeeze(), next(fields, variables)[name])
                compared += 1
    assert compared > 20
