import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearecho.stream.arrays import US_BAND, WALABOT
from clearecho.stream.tones import (
    NoBandError,
    ToneSampler,
    band_of,
    measure_bins,
    to_tones,
    to_traces,
)
from support import point_tones, simulated

EU_BINS = range(504, 641)


def random_traces(bins, samples, seed=0):
    """Sums of cosines, with none of the code under test, and their tones."""
    tones = np.random.default_rng(seed).normal(size=(3, len(bins), 2)) @ [1, 1j]
    turns = np.outer(bins, np.arange(samples)) % samples / samples
    return (tones @ np.exp(2j * np.pi * turns)).real, tones


@given(st.sampled_from([2048, 3000]), st.integers(1, 600), st.integers(8, 400))
def test_sparse_samples_give_the_same_tones_as_a_full_fft(samples, start, count):
    bins = range(start, start + count)
    traces, tones = random_traces(bins, samples)
    sampler = ToneSampler(bins, samples)
    np.testing.assert_allclose(to_tones(traces, bins), tones, atol=1e-5)
    np.testing.assert_allclose(sampler(sampler.combs(traces)), tones, atol=1e-5)


def test_the_sensor_profile_needs_512_samples():
    assert ToneSampler(EU_BINS, 8192).combs(np.zeros(8192)).size == 512


def test_an_echo_keeps_its_height_and_delay_in_the_trace():
    trace = to_traces(point_tones(WALABOT, 0, 0, 1.5, amplitude=0.01), WALABOT.band, 8192)[0]
    assert np.abs(trace).max() == pytest.approx(0.01, rel=0.05)
    assert np.abs(trace).argmax() * 9.765625e-12 == pytest.approx(10.5e-9, abs=0.06e-9)


@pytest.mark.parametrize(
    "save",
    [
        lambda traces: traces,
        lambda traces: traces.astype(np.float32),
        lambda traces: traces.round(6),
        lambda traces: (traces * 32767).round().astype(np.int16),
        lambda traces: traces + 0.5,
        lambda traces: traces + np.random.default_rng(0).normal(0, 1e-3, traces.shape),
        lambda traces: traces + 0.1 * np.cos(2 * np.pi * 1000 / 8192 * np.arange(8192)),
    ],
    ids=["exact", "float32", "6 digits", "integers", "offset", "white noise", "spur"],
)
@pytest.mark.parametrize("count", [1, 40])
def test_the_band_is_measured_however_the_traces_were_saved(save, count):
    traces = to_traces(next(simulated(1)).tones[:count], WALABOT.band, 8192)
    assert measure_bins(save(traces)) == EU_BINS


def test_a_us_band_is_measured():
    traces, _ = random_traces(range(264, 825), 4096)
    assert band_of(measure_bins(traces), 4096, 19.53125e-12) == US_BAND


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("count", [1, 40])
def test_noise_or_nothing_has_no_band(level, count):
    with pytest.raises(NoBandError):
        measure_bins(np.random.default_rng(0).normal(0, level, (count, 4096)))
