import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from clearecho.hw.sim.echoes import Scatterers, point_at
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream.arrays import EU_BAND, IDEAL_4X4, US_BAND, WALABOT, Band, RadarArray
from clearecho.stream.errors import UserError
from clearecho.stream.imaging.grid import NoAnglesError, virtual_grid
from clearecho.stream.imaging.imager import Imager, ToneImager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import ANGLES_DEG, Arena, Raw, Stamper, Volume
from support import peak, point_tones, record, simulated

C = 299_792_458.0


def image_of(array, tones, empty_room=None, **settings):
    empty_room = np.zeros_like(tones) if empty_room is None else empty_room
    imager = ToneImager(array, ImagingSettings(**settings), empty_room)
    return imager.process(
        Raw(header=Stamper("test", "simulated").stamp(0), array=array, tones=tones)
    )


def reference_cube(array, tones, range_m):
    """|Fourier sum| over tones and pairs, (elevation, azimuth, range), in plain float64."""
    window = np.blackman(array.band.count + 2)[1:-1]
    delays = array.time_zero_s + 2 * range_m / C
    echoes = (
        tones * window / window.mean() @ np.exp(2j * np.pi * np.outer(array.band.tones_hz, delays))
    )
    k = 2 * np.pi * array.band.tones_hz.mean() / C
    off_axis = (array.pair_positions_m**2).sum(axis=2)[..., None]
    echoes *= np.exp(1j * k * (np.sqrt(off_axis + range_m**2).sum(axis=1) - 2 * range_m))
    x, y = np.exp(
        -1j
        * k
        * array.pair_positions_m.sum(axis=1).T[:, None]
        * np.sin(np.radians(ANGLES_DEG))[:, None]
    )
    return np.abs(np.einsum("ep,ap,pr->ear", y, x, echoes, optimize=True)) / len(tones)


def grid_array(columns, rows, band):
    receivers = [(0.018 * x, 0.021 * y) for x in range(columns) for y in range(rows)]
    pairs = tuple((1, rx + 2) for rx in range(len(receivers)))
    return RadarArray(antennas_m=((0.0, 0.0), *receivers), pairs=pairs, band=band)


grids = st.builds(
    grid_array,
    st.integers(2, 9),
    st.integers(2, 9),
    st.builds(Band, start_hz=st.just(6e9), step_hz=st.just(12.5e6), count=st.integers(2, 200)),
)


@given(st.sampled_from([WALABOT, IDEAL_4X4]) | grids, st.integers(0, 99), st.floats(0, 1))
def test_the_kernels_equal_the_plain_sum_on_any_uniform_grid(array, seed, min_range_m):
    noise = np.random.default_rng(seed).normal(size=(len(array.pairs), array.band.count, 2))
    tones = (
        point_tones(array, 10, -20, 2) + 1e-5 * noise.astype(np.float32).view(np.complex64)[..., 0]
    )
    frame = image_of(array, tones, min_range_m=min_range_m)
    cube = reference_cube(array, tones, frame.range_m)
    tolerance = 1e-4 * cube.max()
    assert np.abs(frame.image * frame.scale - cube.max(axis=2)).max() < tolerance
    bins = np.rint((frame.peak_range_m - frame.first_range_m) / frame.range_step_m).astype(int)
    at_peak = np.take_along_axis(cube, bins[..., None], axis=2)[..., 0]
    assert np.abs(at_peak - cube.max(axis=2)).max() < tolerance


@pytest.mark.parametrize("array", [WALABOT, IDEAL_4X4, replace(WALABOT, band=US_BAND)])
@given(st.floats(-36, 36), st.floats(-36, 36), st.floats(0.9, 3.5), st.randoms())
def test_a_point_in_a_room_lands_within_a_pixel_and_5_cm(
    array, azimuth, elevation, range_m, random
):
    array = replace(array, pairs=tuple(random.sample(array.pairs, len(array.pairs))))
    room = Simulator(SCENES["empty"], array)
    point = Scatterers(point_at(*np.array([[azimuth], [elevation], [range_m]])), np.array([2e-3j]))
    found = peak(image_of(array, room.measure(point, 0), room.sweep(0).tones))
    assert found[:2] == pytest.approx((azimuth, elevation), abs=3)
    assert found[2] == pytest.approx(range_m, abs=0.05)


def test_the_walabot_fills_a_5_by_8_grid_once():
    grid = virtual_grid(WALABOT, ImagingSettings())
    assert sorted(zip(grid.column, grid.row, strict=True)) == list(np.ndindex(5, 8))


def test_holes_and_repeats_in_the_grid_still_image():
    every_pair = tuple((tx, rx) for tx in range(1, 19) for rx in range(tx + 1, 19))
    for array in (replace(WALABOT, pairs=every_pair), replace(WALABOT, pairs=WALABOT.pairs[3:])):
        assert peak(image_of(array, point_tones(array, 21, -9, 2)))[:2] == (21, -9)


@pytest.mark.parametrize(
    "pairs",
    [
        ((4, 1),),
        ((1, 2), (1, 3), (1, 4)),
        tuple((tx, rx) for tx in (1, 4, 17, 18) for rx in (1, 4, 17, 18) if tx != rx),
    ],
    ids=["one pair", "one row", "narrow profile"],
)
def test_pairs_that_give_no_angles_give_a_range_profile(pairs):
    array = replace(WALABOT, pairs=pairs)
    with pytest.raises(NoAnglesError):
        virtual_grid(array, ImagingSettings())
    frame = image_of(array, point_tones(array, 0, 0, 1.7))
    assert frame.image is None
    assert frame.range_m[frame.range_profile.argmax()] == pytest.approx(1.7, abs=0.03)
    assert frame.range_profile.max() == pytest.approx(2e-3, rel=0.1)


MOUNTS = [
    ({}, (21, -9)),
    ({"mirror": True}, (-21, -9)),
    ({"mount_deg": 90}, (9, 21)),
    ({"mount_deg": 180}, (-21, 9)),
    ({"mount_deg": 270, "mirror": True}, (-9, 21)),
]


@pytest.mark.parametrize(("settings", "expected"), MOUNTS)
def test_mount_and_mirror_turn_the_image(settings, expected):
    assert peak(image_of(WALABOT, point_tones(WALABOT, 21, -9, 2), **settings))[:2] == expected


@pytest.mark.parametrize(("settings", "expected"), MOUNTS)
def test_a_vendor_volume_lands_on_the_same_axes(settings, expected):
    theta, phi, range_m = np.ogrid[-45:45:19j, -45:45:19j, 0.1:1.8:86j]
    phi_of_point = np.degrees(np.arcsin(np.sin(np.radians(-9)) / np.cos(np.radians(21))))
    blob = np.exp(
        -((theta - 21) ** 2 + (phi - phi_of_point) ** 2) / 300 - (range_m - 1.2) ** 2 / 0.01
    )
    volume = Volume(
        header=Stamper("test", "imported").stamp(0),
        arena=Arena(theta_deg=(-45, 45), phi_deg=(-45, 45), range_m=(0.1, 1.8)),
        voxels=(255 * blob).astype(np.uint8),
    )
    assert peak(Imager(ImagingSettings(**settings)).process(volume)) == pytest.approx(
        (*expected, 1.2)
    )


def test_a_background_recording_serves_in_any_pair_order(tmp_path):
    room = record(tmp_path / "room.mcap", simulated(10, scene=SCENES["empty"]))
    (frame,) = simulated(1, scene=SCENES["empty"])
    backwards = replace(WALABOT, pairs=WALABOT.pairs[::-1])
    tones = frame.tones[::-1] + point_tones(backwards, -15, 6, 2.5)
    image = Imager(ImagingSettings(background=room)).process(
        replace(frame, array=backwards, tones=tones)
    )
    assert not image.learning
    assert peak(image) == pytest.approx((-15, 6, 2.5), abs=0.05)


def test_the_background_of_another_sensor_is_refused(tmp_path):
    room = record(tmp_path / "room.mcap", simulated(1, array=replace(IDEAL_4X4, band=EU_BAND)))
    with pytest.raises(UserError, match="same sensor and profile"):
        Imager(ImagingSettings(background=room)).process(next(simulated(1)))


def test_a_new_run_learns_its_own_background():
    imager = Imager(ImagingSettings())
    for seed in (0, 1):
        frames = [imager.process(raw) for raw in simulated(40, scene=SCENES["empty"], seed=seed)]
        assert [frame.learning for frame in frames] == [True] * 27 + [False] * 13
        assert max(frame.image.max() for frame in frames) < 0.4
