import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearecho.hw.sim.echoes import Scatterers, mirrored
from clearecho.lab.data.pairs import Pairs, read_pairs
from clearecho.lab.data.shots import following_wall, random_course
from clearecho.lab.data.studio import Studio
from clearecho.lab.evaluation.cases import paper_shot
from clearecho.stream.arrays import WALABOT
from clearecho.stream.errors import UserError
from support import blob_pairs


def originals(pairs):
    return {image.tobytes() for image in pairs.clean}


@given(st.integers(10, 200), st.integers(1, 4), st.integers(0, 9))
def test_a_split_keeps_the_copies_of_a_clean_image_together(count, copies, seed):
    pairs = Pairs(**blob_pairs(count, (4, 4)))[np.tile(np.arange(count), copies)]
    kept, held = pairs.split(0.2, seed)
    assert len(kept) + len(held) == len(pairs)
    assert 0.1 <= len(held) / len(pairs) <= 0.35
    assert not originals(kept) & originals(held)


def test_a_split_holds_out_whole_sequences():
    kept, held = Pairs(**blob_pairs(140), sequence=np.arange(140) // 7).split(0.2, 0)
    assert list(held.counts) == [*range(7)] * 4
    assert list(kept.counts) == [*range(7)] * 16


def test_history_does_not_run_across_a_stretch_that_was_held_out():
    time_s = np.arange(300.0)
    whole = Pairs(**blob_pairs(300), sequence=np.zeros(300, int), time_s=time_s)
    for part in whole.split(0.2, 0):
        assert np.array_equal(part.counts[1:] > 0, np.diff(part.time_s) == 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: {"clean": a["clean"]}, "`noisy` is missing"),
        (lambda a: a | {"noisy": a["noisy"][1:]}, "one clean image of its size"),
        (lambda a: a | {"noisy": a["noisy"] * 255}, "must lie in 0..1"),
        (lambda a: a | {"clean": a["clean"] * np.nan}, "not finite"),
        (lambda a: a | {"clean": a["clean"] + 0j}, "real numbers"),
        (lambda a: a | {"sequence": np.arange(3)}, "number of its sequence"),
        (lambda a: a | {"clean": np.array([{}], object)}, "Python objects"),
        (lambda a: a | {"clean": np.zeros((1, 300, 300), np.uint8)}, "limit is 65,536"),
    ],
)
def test_a_bad_pairs_file_is_refused(tmp_path, change, message):
    np.savez(tmp_path / "pairs.npz", **change(blob_pairs(12)))
    with pytest.raises(UserError, match=message):
        read_pairs(tmp_path / "pairs.npz")


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_damaged_pairs_file_is_refused_or_unharmed(tmp_path_factory, share, cut):
    arrays, path = blob_pairs(2, (3, 3)), tmp_path_factory.getbasetemp() / "damaged-pairs.npz"
    np.savez(path, **arrays)
    data = bytearray(path.read_bytes())
    at = int(share * len(data))
    data[at] ^= 0xFF
    path.write_bytes(data[:at] if cut else data)
    try:
        assert np.array_equal(read_pairs(path).noisy, arrays["noisy"])
    except UserError as error:
        assert str(path) in f"{error}"  # noqa: PT017


@pytest.mark.parametrize("ratio", ["clutter_db", "snr_db"])
def test_ratios_are_of_mean_image_power(ratio):
    rng = np.random.default_rng(0)
    studio, shot = Studio(WALABOT, rng), paper_shot(rng)._replace(clutter_db=None)

    def power(pairs):
        return np.mean((pairs.noisy * pairs.scale[:, None, None]) ** 2)

    # At −30 dB the person is lost in what was added, so the image's power is that of the latter.
    spoiled = studio.film(shot._replace(**{ratio: -30}))
    assert 10 * np.log10(power(spoiled) / power(studio.film(shot))) == pytest.approx(30, abs=0.7)


@given(st.integers(0, 1000))
def test_a_following_ghost_is_half_a_metre_farther_and_6_to_12_db_weaker(seed):
    rng, times_s = np.random.default_rng(seed), np.arange(10) / 10
    course = random_course(rng, times_s)
    person = Scatterers(course.centres_m(times_s), np.ones(10, complex))
    ghost = mirrored(person, following_wall(rng, [course], times_s))
    if len(ghost.points_m) == 10:  # else the image is behind the sensor
        lag_m = np.linalg.norm(ghost.points_m, axis=1) - np.linalg.norm(person.points_m, axis=1)
        assert lag_m.min() >= 0.5
        assert 6 <= 10 * np.log10(person.power / ghost.power) <= 12
