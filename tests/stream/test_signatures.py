"""Equations 25 and 26: on arrays, frame by frame, from the command line and live."""

from itertools import islice

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.constants import c
from scipy.io import loadmat

from clearecho.hw.sim.corner import CornerWalk
from clearecho.hw.sim.scenes import SCENES
from clearecho.lab.evaluation.metrics import score
from clearecho.lab.walls import people
from clearecho.lab.walls.pictures import Radar
from clearecho.lab.walls.plan import read_plan
from clearecho.lab.walls.solver import Problem
from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Raw, Stamper
from clearecho.stream.signatures.denoiser import SignatureDenoiser
from clearecho.stream.signatures.live import SIGNATURES, DopplerSignature, RangeSignature
from clearecho.stream.signatures.settings import PAPER, SignatureSettings
from clearecho.stream.signatures.transforms import (
    burst_spectrogram,
    decibels,
    range_profiles,
    spectrogram,
    trace_profiles,
)
from support import clearecho, refused, shared, simulated


def corner(count, snr_db=20):
    walk, stamper = CornerWalk(), Stamper("test", "simulated")
    return [
        Raw(header=stamper.stamp(k / 20), array=walk.array, tones=tones)
        for k, tones in enumerate(islice(walk.frames(snr_db, 0), count))
    ]


@given(st.integers(4, 90), st.integers(1, 40), st.integers(90, 300), st.integers(1, 3))
def test_a_spectrogram_is_equation_25(window, hop, count, channels):
    iq = np.random.default_rng(count).normal(size=(count, channels, 2)) @ (1, 1j)
    time_s, doppler_hz, power_db = spectrogram(iq, 500, window=window, hop=hop)
    n = np.arange(window)
    taper = np.sin(np.pi * (n + 1) / (window + 1)) ** 2
    turns = np.exp(-2j * np.pi * np.outer(doppler_hz, n / 500)) * taper / taper.sum()
    starts = np.arange(0, count - window + 1, hop)
    expected = [(np.abs(turns @ iq[first : first + window]) ** 2).mean(1) for first in starts]
    assert np.allclose(10 ** (power_db.T / 10), expected, rtol=1e-3, atol=1e-6)
    assert np.allclose(time_s, (starts + (window - 1) / 2) / 500)


@given(st.integers(8, 200), st.floats(0.1, 9.5))
def test_a_range_profile_is_equation_26(count, range_m):
    tones_hz = 1.4e9 + 15e6 * np.arange(count)
    sweep = 2 * np.exp(-4j * np.pi * tones_hz * range_m / c)
    _, ranges_m, power_db = range_profiles(sweep[None], 15e6, 1)
    assert ranges_m[0] == pytest.approx(0, abs=1e-9)
    assert abs(ranges_m[power_db.argmax()] - range_m) <= ranges_m[1]
    assert -0.6 < power_db.max() - 20 * np.log10(2) < 0.01


def test_streamed_signatures_equal_the_batch_ones():
    frames = corner(32)
    sweeps = np.concatenate([frame.tones for frame in frames])
    for kind, samples in (("doppler", sweeps[:400, 67:68]), ("range", sweeps[49:400:25])):
        live, radar = SIGNATURES[kind](PAPER), Radar(kind, 5e9)
        *_, last = map(live.process, frames[:16])
        assert np.allclose(last.image, radar.images(radar.cut(samples))[0], atol=1e-4)
        assert last.axes.step == pytest.approx(radar.axes.step)
    *_, last = map((live := DopplerSignature(PAPER)).process, frames)
    batch = spectrogram(sweeps[:, 67], 500, hop=25)
    assert np.allclose(decibels(live.power), batch.power_db[:, -15:], atol=1e-3)
    assert np.allclose(last.rows, batch.doppler_hz)
    assert last.unambiguous_m_per_s == pytest.approx(c / 5e9 * 500 / 4)


def test_a_gap_starts_the_picture_afresh():
    frames, live = corner(6), RangeSignature(PAPER)
    *_, last = map(live.process, frames[:3] + frames[4:])
    assert last.image.any(axis=0).tolist() == [False] * 13 + [True] * 2


def test_a_walabot_sees_breathing_and_knows_its_limit():
    live = DopplerSignature(SignatureSettings(window=16, columns=160))
    *_, last = map(live.process, simulated(220, rate_hz=10, scene=SCENES["still"]))
    assert last.unambiguous_m_per_s == pytest.approx(0.105, abs=0.001)
    shift_hz = last.rows @ live.power / live.power.sum(axis=0)
    assert np.fft.rfftfreq(160, 0.1)[np.abs(np.fft.rfft(shift_hz)).argmax()] == 0.25


@pytest.mark.parametrize("kind", SIGNATURES)
def test_the_shipped_models_bring_the_corner_walk_near_free_space(kind):
    plan, radar = read_plan("t-corridor"), Radar(kind, 5e9)
    problem = Problem(plan=plan, source=radar.source, patch=plan.floor)
    clean = radar.images(radar.cut(radar.echoes(problem, people.plain_walk(plan)).in_free_space()))
    live, denoiser = SIGNATURES[kind](PAPER), SignatureDenoiser(f"corner-{kind}")
    frames = [denoiser.process(live.process(frame)) for frame in corner(120)][15::15]
    after = score(np.array([frame.denoised for frame in frames]), clean[:7])
    # Even the mean of the very pictures that are wanted does worse.
    assert after.nmse < 0.8 * score(np.tile(clean.mean(axis=0), (7, 1, 1)), clean[:7]).nmse
    assert after.ssim > 0.85

    other = "range" if kind == "doppler" else "doppler"
    with pytest.raises(UserError, match=f"it is for {other} signatures"):
        SignatureDenoiser(f"corner-{other}").process(frames[0])
    with pytest.raises(UserError, match="carrier_hz"):
        denoiser.process(replace(frames[0], axes=replace(frames[0].axes, carrier_hz=7e9)))


def test_the_corner_launch_file_streams_what_the_command_computes(start, tmp_path):
    recording = tmp_path / "walk.mcap"
    with Subscriber("doppler", "every") as subscriber:
        chain = start("run", "corner", "--headless", "--json", "--record", recording)
        while not (frame := subscriber.receive(0.1)) or frame.header.sequence < 16:
            assert chain.poll() is None, chain.stderr.read()
        chain.terminate()
        assert '"source": "simulated"' in chain.communicate()[0]
    assert frame.note == "model corner-doppler"
    assert frame.denoised.max() > 0.5
    options = ["--narrowband", "--static", "keep"]
    clearecho("signature", "doppler", recording, "-o", tmp_path / "out.npz", *options)
    batch_db = np.load(tmp_path / "out.npz")["power_db"][:, : frame.header.sequence + 1][:, -15:]
    assert np.allclose((1 + (batch_db - frame.peak_db) / 50).clip(0), frame.image, atol=1e-4)


def test_the_command_finds_a_tone_and_refuses_what_it_cannot_use(tmp_path):
    path, out = tmp_path / "iq.npy", tmp_path / "out.npz"
    iq = 1000 * np.exp(-2j * np.pi * 125 * np.arange(2000) / 1000)
    np.save(path, np.column_stack((iq.real, iq.imag)).astype(np.int16))
    clearecho("signature", "doppler", path, "--rate", 1000, "-o", out)
    result = np.load(out)
    assert result["power_db"].shape == (len(result["doppler_hz"]), len(result["time_s"]))
    assert set(result["doppler_hz"][result["power_db"].argmax(axis=0)]) == {-125}
    assert "--force" in refused("signature", "doppler", path, "--rate", 1000, "-o", out)
    np.save(path, iq.real)
    assert "complex I/Q" in refused("signature", "doppler", path, "--rate", 1, "-o", out, "--force")
    with pytest.raises(UserError, match="not finite"):
        spectrogram(iq * np.nan, 1000)
    with pytest.raises(UserError, match="longer than"):
        spectrogram(iq[:50], 1000)


def test_the_real_uwb_walk_shows_a_track():
    scans = loadmat(shared("data/uwb_walk/101_P1.mat"), simplify_cells=True)["scn"]
    traces = np.array([scan["scn"] for scan in scans])
    _, range_m, power_db = trace_profiles(traces, 61e-12, 30.5, keep_static=False)
    track_m = range_m[60:][power_db[60:].argmax(axis=0)]
    assert np.median(np.abs(np.diff(track_m))) < 0.05
    assert np.ptp(np.quantile(track_m, [0.1, 0.9])) > 0.8


def test_real_gestures_stand_out_of_their_spectrogram():
    name = "label_tap_in_idx_1.h5"
    with h5py.File(shared(f"data/gestures/{name}")) as file:
        frames = file["session/group_0/entry_0/result/frame"][:]
    power_db = burst_spectrogram(frames["real"] + 1j * frames["imag"], 1000, 57, False).power_db
    moving = np.zeros(len(frames), bool)
    for line in shared("data/gestures/segments.csv").read_text().splitlines():
        if line.startswith(name):
            moving[slice(*map(int, line.split(",")[2:]))] = True
    assert np.median(power_db.max(0)[moving]) > np.median(power_db.max(0)[~moving]) + 6
