import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from clearecho.stream import load_model
from clearecho.stream.denoising import gates, history
from clearecho.stream.denoising.denoiser import Denoiser
from clearecho.stream.denoising.model import GATES, VIEWS, ModelInput
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from support import random_model, simulated

LEFT, RIGHT = (7, 2), (7, 13)  # cells


def views_after(frames, rate_hz=30):
    return observed(frames, rate_hz)[0]


def observed(frames, rate_hz=30):
    """The last frame's views and pixels. A frame is (amplitude, range), left and right."""
    images, range_m = np.repeat(np.float32(frames).T.swapaxes(1, 2)[:, :, None], [16, 15], -1)
    images, range_m = (np.repeat(each, 31, axis=1) for each in (images, range_m))
    count = np.arange(len(frames))
    rows = np.empty((len(count), ModelInput(shape=(31, 31), history=True).sizes[0]), np.float32)
    pixels = np.empty((len(count), len(history.PICTURES), 961), np.float32)
    scale, state = np.full(len(count), 1e-3), history.new_state((31, 31))
    history.observe_all(images, range_m, scale, count / rate_hz, count, False, state, rows, pixels)
    return rows[-1, : VIEWS * 256].reshape(VIEWS, 16, 16), pixels[-1]


def test_an_echo_that_jumps_in_range_is_not_kept():
    views = views_after([((1, 2.0), (1, jump_m)) for jump_m in (1.0, 3.5, 2.7, 4.2)])
    assert (views[history.KEPT][LEFT], views[history.KEPT][RIGHT]) == (1, 0)
    assert views[history.IMAGE][RIGHT] == 1


@pytest.mark.parametrize("rate_hz", [5, 100])
def test_a_brisk_newcomer_is_kept_from_the_third_frame(rate_hz):
    before = [((0.1, 4.0), (0.1, 4.0))] * 5
    walk = [((1, 1 + 1.5 * k / rate_hz), (0.1, 4.0)) for k in range(3)]
    assert views_after(before + walk[:1], rate_hz)[history.KEPT][LEFT] == 0
    assert views_after(before + walk, rate_hz)[history.TRAIL][LEFT] > 0.9


@pytest.mark.parametrize(
    ("amplitude", "range_m", "doubted"), [(0.45, 2.6, True), (0.75, 2.6, False), (0.45, 1.4, False)]
)
def test_only_a_weak_echo_behind_a_strong_one_is_doubted(amplitude, range_m, doubted):
    views = views_after([((1, 2.0), (amplitude, range_m))] * 5)
    assert views[history.DOUBTED][RIGHT] == pytest.approx(amplitude * doubted)
    assert views[history.KEPT][RIGHT] == pytest.approx(amplitude * (not doubted))


@given(
    st.tuples(st.integers(1, 20), st.integers(1, 20)),
    st.lists(st.tuples(*[st.sampled_from([0, 1e-30, 1e-3, 1, 1e8])] * 3), min_size=1, max_size=12),
)
def test_no_frame_that_the_codec_admits_poisons_the_history(shape, frames):
    sequence, rng = random_model(shape=shape, history=True).sequence(), np.random.default_rng(0)
    for time_s, (level, range_m, scale) in enumerate([*frames, (1, 1, 1)]):
        image, ranges = rng.normal(size=(2, *shape)).astype(np.float32)
        out = sequence.step(image * level, ranges * range_m, scale**3, time_s)
        assert ((out >= 0) & (out <= 1)).all()


@pytest.fixture(scope="module")
def frames():
    return list(map(Imager(ImagingSettings()).process, simulated(90)))[70:]


@pytest.mark.parametrize(
    ("change", "resets"),
    [
        (lambda header: {}, False),
        (lambda header: {"run_id": "another"}, True),
        (lambda header: {"sequence": header.sequence + 1}, True),
        (lambda header: {"time_s": header.time_s + 1}, True),
        (lambda header: {"time_s": header.time_s - 1}, True),
    ],
)
def test_history_starts_afresh_after_a_gap_or_a_seek(frames, change, resets):
    denoiser, (*earlier, last) = Denoiser(), frames
    for frame in earlier:
        denoiser.process(frame)
    last = replace(last, header=replace(last.header, **change(last.header)))
    afresh = Denoiser().process(last).denoised
    assert np.array_equal(denoiser.process(last).denoised, afresh) == resets


@given(st.tuples(st.integers(1, 20), st.integers(1, 20)), st.booleans(), st.integers(0, 99))
def test_a_batch_gives_what_its_images_give_alone(shape, centred, seed):
    model = random_model(shape=shape, seed=seed, history=True, centred=centred)
    rng = np.random.default_rng(seed)
    images = rng.random((9, *shape)) ** 4 * rng.choice([0, 1e-8, 1e-3, 0.3, 1], (9, 1, 1))
    assert np.allclose(model.denoise(images), [model.denoise(one) for one in images], atol=1e-4)


def test_the_running_mean_leaves_out_frames_that_a_ghost_covered():
    rng = np.random.default_rng(0)
    frames = [((0.5 + 0.05 * rng.normal(), 2.0), (0.25, 2.0)) for _ in range(40)]
    frames[30::3] = [((0.5, 2.0), (1, ghost_m)) for ghost_m in (0.7, 3.1, 4.2, 3.6)]
    _, pixels = observed(frames)
    assert pixels[history.MEASURED, -1] == pytest.approx(2, rel=0.01)
    assert pixels[history.AVERAGED, -1] == pytest.approx(0.5, rel=0.05)


def test_centring_brings_the_person_to_the_middle_and_the_drawing_back():
    image = np.zeros((31, 31), np.float32)
    image[4, 28], image[26, 2] = 1, 0.5
    row = np.empty(ModelInput(shape=(31, 31), history=True).sizes[0], np.float32)
    pixels, state = np.empty((len(history.PICTURES), 961), np.float32), history.new_state((31, 31))
    history.observe(image, 0 * image, 0.0, 0.0, 0, True, *state, row, pixels)
    drawing = np.zeros_like(image)
    drawing[::2, ::2] = row[:256].reshape(16, 16)
    assert drawing[16, 16] == 1
    assert np.array_equal(drawing.ravel()[pixels[history.PLACE].astype(int)], image.ravel())


def test_smoothing_steadies_a_small_change_and_lets_a_large_one_through():
    output, before = np.zeros(961 + GATES, np.float32), np.full(961, 0.5, np.float32)
    flicker, gone = before + np.float32(0.02), 0 * before
    for denoised in (flicker, gone):
        gates.smooth(output, denoised, before)
    assert 0.505 < flicker.min() <= flicker.max() < 0.515
    assert gone.max() < 1e-9


def test_history_starts_afresh_when_a_dark_room_lights_up(frames):
    sequence, image = load_model().sequence(), frames[-1].image
    for dark in 0.2 * np.random.default_rng(0).random((10, 31, 31), np.float32):
        sequence.step(dark)
    assert np.array_equal(sequence.step(image), load_model().denoise(image))


def test_independent_images_do_not_leak_into_each_other(frames):
    model, images = load_model(), np.array([frame.image for frame in frames])
    assert np.allclose(model.denoise(images), [model.denoise(one) for one in images], atol=1e-4)
    assert not np.allclose(model.sequence().denoise(images), model.denoise(images), atol=0.05)
