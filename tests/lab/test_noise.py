"""Idle time, noise models and pairs."""

import re

import numpy as np
import pytest
import torch
from scipy.ndimage import uniform_filter

from bench import real_sites
from clearecho.lab.executor import Executor
from clearecho.lab.noise.activities import Activities
from clearecho.lab.noise.gan import PENALTY, critic_loss
from clearecho.lab.noise.idle import Idle
from clearecho.lab.noise.interference import interfered_room
from clearecho.lab.noise.likeness import correlations, likeness
from clearecho.lab.noise.mixing import Mixer
from clearecho.lab.noise.models import noise_model
from clearecho.lab.noise.people import simulated_people
from clearecho.lab.noise.reading import read_site
from clearecho.lab.noise.site import Site, View
from clearecho.lab.studies.natural_noise import SNRS_DB, Plan
from clearecho.lab.studies.natural_noise_report import natural_noise_study
from clearecho.lab.training.checkpoints import Checkpoint
from clearecho.stream.errors import UserError
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import SignatureAxes
from clearecho.stream.signatures.settings import SignatureSettings
from support import record, shared, simulated

ALL = [(0, np.inf)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def streaky_site(frames=2000, busy=(), events=(), kind="doppler"):
    """Noise of power 1 in streaks, at ten columns a second. When busy, a quarter is 16 dB up."""
    drawn = np.random.default_rng(1).exponential(size=(frames, 16))
    power = uniform_filter(drawn, (2, 4), mode="wrap")
    for first, stop in busy:
        power[first:stop, 2:6] += 40
    axes = SignatureAxes(kind=kind, first=-8, step=1, column_s=0.1, carrier_hz=0)
    return Site(
        view=View(shape=(16, 12), axes=axes),
        levels_db=np.float32(10 * np.log10(power)),
        time_s=np.arange(frames) / 10,
        stretch=np.zeros(frames, np.int64),
        events=events,
    )


def read(path, kind=None):
    return read_site(path, kind, SignatureSettings(), ImagingSettings())


def test_idle_time_is_found_and_the_rest_gives_the_snr():
    idle = Idle.of(streaky_site(busy=[(300, 700), (1200, 1230)]), None)
    assert not idle.mask[[*range(300, 700), *range(1200, 1230)]].any()
    assert idle.mask.sum() > 0.95 * 1570
    assert idle.usual_snr_db() == pytest.approx(10, abs=0.5)
    assert Idle.of(streaky_site(), None).usual_snr_db() is None


def test_steady_interference_and_brief_bursts_count_as_idle():
    site = streaky_site()
    site.levels_db[:, 12] += 20
    site.levels_db[::50] += 20
    assert Idle.of(site, None).mask.mean() > 0.95


def test_spans_go_by_time_and_too_little_is_refused():
    site = streaky_site()
    assert Idle.of(site, [(0, 29.95), (100, 129.95)]).frames == 600
    with pytest.raises(UserError, match=r"too little idle time: 20\.0 s .* 50\.0 s .* 199\.9 s"):
        Idle.of(site, [(180, 500)])


def test_a_room_with_someone_in_it_is_not_idle(tmp_path):
    with pytest.raises(UserError, match=r"too little idle time.*--idle all"):
        Idle.of(read(record(tmp_path / "busy.mcap", simulated(560))), None)


def test_no_patch_spans_a_gap_or_both_sides_of_a_split():
    idle = Idle.of(Site.joined([streaky_site(400), streaky_site(400)]), ALL)
    assert set(range(800 - 11)) - set(idle.starts) == set(range(400 - 11, 400))
    earlier, later = idle.split(0.25)
    assert earlier.starts.max() + 12 == later.starts.min()
    assert later.frames == pytest.approx(200, abs=12)


def test_files_of_different_kinds_are_not_joined():
    with pytest.raises(UserError, match="for doppler signatures, not range"):
        Site.joined([streaky_site(), streaky_site(kind="range")])


def test_a_signature_settles_anew_after_a_lost_frame(tmp_path):
    frames = [frame for frame in simulated(150) if frame.header.sequence != 70]
    site = read(record(tmp_path / "gap.mcap", frames), "doppler")
    assert np.rint(30 * site.time_s).tolist() == [*range(50, 70), *range(121, 150)]
    assert site.stretch.tolist() == [0] * 20 + [1] * 29
    assert site.view.axes.column_s == pytest.approx(1 / 30)


def test_correlations_tell_the_axes_apart_and_ignore_a_steady_line(rng):
    patches = uniform_filter(rng.normal(size=(400, 24, 24)), (1, 4, 2), mode="wrap")
    patches[:, 5] += 100
    expected = [[0.75, 0.5, 0.25, 0], [0.5, 0, 0, 0]]
    assert np.allclose(correlations(patches)[:, :4], expected, atol=0.02)


@pytest.mark.parametrize(("name", "kurtosis"), [("awgn", 3), ("mix", 2.4), ("shaped", 3)])
def test_independent_noise_has_the_sites_level_and_no_texture(name, kurtosis, rng):
    idle = Idle.of(streaky_site(), ALL)
    drawn, real = noise_model(name, idle, 0, 0)(1000, rng), idle.patches(1000)
    assert (drawn.mean(), drawn.std()) == pytest.approx((real.mean(), real.std()), abs=0.03)
    assert np.mean((drawn - drawn.mean()) ** 4) / drawn.var() ** 2 == pytest.approx(kurtosis, 0.03)
    assert np.abs(correlations(drawn)).max() < 0.02


def test_the_simulated_interference_has_texture_along_both_axes():
    assert correlations(interfered_room().patches(500))[:, :4].min() > 0.05


def test_real_patches_keep_their_texture_but_do_not_repeat(rng):
    idle = Idle.of(streaky_site(600), ALL)
    drawn = noise_model("real", idle, 0, 0)(2000, rng)
    assert len(np.unique(drawn, axis=0)) > 1900
    assert likeness(drawn, idle.patches(600)).correlation_error < 0.03


def test_the_critics_loss_is_wassersteins_with_the_gradient_penalty():
    real, generated, shares = (
        torch.ones(2, 1, 3, 3),
        torch.zeros(2, 1, 3, 3),
        torch.rand(2, 1, 1, 1),
    )
    loss = critic_loss(lambda x: (x * x / 2).sum((1, 2, 3)), real, generated, shares)
    slopes = 3 * (1 - shares)
    assert loss.item() == pytest.approx(
        -4.5 + PENALTY * ((slopes - 1) ** 2).mean().item(), abs=1e-4
    )


def test_the_gan_learns_texture_and_resumes(rng, tmp_path, monkeypatch):
    known, unseen = Idle.of(streaky_site(), ALL).split(0.3)
    save, saves = Checkpoint.save, []

    def save_and_stop(self, steps):
        save(self, steps)
        saves.append(steps)
        if len(saves) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        noise_model("gan", known, 200, 0, tmp_path)
    gan, awgn = (
        likeness(noise_model(name, known, 200, 0, tmp_path)(500, rng), unseen.patches(500))
        for name in ("gan", "awgn")
    )
    assert saves == [100, 200]
    assert gan.correlation_error < 0.5 * awgn.correlation_error


@pytest.mark.parametrize("kind", ["doppler", "range"])
def test_pairs_have_the_snr_that_was_asked_for(kind, rng):
    idle = Idle.of(streaky_site(kind=kind), ALL)
    mixer = Mixer(idle, simulated_people(idle.site, 6, rng), idle.patches)
    pairs, _ = mixer.pairs(np.float32([-np.inf, *[5] * 200]), rng)
    span_db = 50 if kind == "doppler" else 40
    clean, noisy = (10 ** (span_db * images[1:] / 10) for images in (pairs.clean, pairs.noisy))
    ratios = clean.mean(axis=(1, 2)) / np.median(noisy - clean, axis=(1, 2))
    assert 10 * np.log10(np.median(ratios)) == pytest.approx(5, abs=0.3)
    assert not pairs.clean[0].any()
    shares = [mixer.lessons(400, 5, rng, only).clean.any(axis=(1, 2)).mean() for only in (0, 1)]
    assert shares == pytest.approx([0.8, 1], abs=0.05)
    assert np.allclose(pairs.noisy.max(axis=(1, 2)), 1)


def test_activities_are_split_by_time_and_turned_down_to_the_snr(rng):
    busy = [(first, first + 64) for first in range(0, 1300, 100)]
    names = ["rare", *["a", "b"] * 6]
    events = tuple((name, first + 32) for name, (first, _) in zip(names, busy, strict=True))
    idle = Idle.of(streaky_site(busy=busy, events=events), [(130, 200)])
    activities = Activities.of(idle, rng)
    assert activities.labels.tolist() == [0, 1] * 6
    assert activities.first(0.5).tolist() == [True] * 6 + [False] * 6
    levels_db = activities.levels_db(-3, *idle.split(0.3), rng)
    assert np.median(idle.snr_db(levels_db)) == pytest.approx(-3, abs=0.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"power_db": np.zeros((600, 16))}, r"shape \(rows, time\)"),
        ({"power_db": np.full((16, 600), np.nan)}, "not finite"),
        ({"power_db": np.full((16, 600), 5000)}, "Give decibels"),
        ({"power_db": np.zeros((16, 600))}, "all the same"),
        ({"time_s": np.zeros(600)}, "`time_s` must be one row of rising"),
        ({"activity": ["walk"]}, "a time in `activity_s`"),
    ],
)
def test_a_bad_signature_file_is_refused(tmp_path, change, message):
    site = streaky_site(600)
    arrays = {"time_s": site.time_s, "doppler_hz": np.arange(16), "power_db": site.levels_db.T}
    np.savez(tmp_path / "bad.npz", **arrays | change)
    with pytest.raises(UserError, match=message):
        Idle.of(read(tmp_path / "bad.npz"), None)


def test_activities_may_be_named_in_bytes(tmp_path):
    site = streaky_site(600)
    arrays = {"time_s": site.time_s, "doppler_hz": np.arange(16), "power_db": site.levels_db.T}
    np.savez(tmp_path / "x.npz", **arrays, activity=["tür".encode()], activity_s=site.time_s[9:10])
    assert read(tmp_path / "x.npz").events == (("tür", 9),)


def test_no_real_gesture_is_taken_for_idle_time(tmp_path):
    real_sites.gestures(shared("data/gestures"), tmp_path)
    idle = Idle.of(Site.joined([read(path) for path in sorted(tmp_path.iterdir())]), None)
    assert len(idle.site.events) == 314
    assert not idle.mask[[frame for _, frame in idle.site.events]].any()
    assert idle.mask.mean() > 0.3


def test_the_study_scores_every_denoiser_at_every_snr(tmp_path):
    busy = [(first, first + 64) for first in range(0, 1000, 100)]
    events = tuple(("ab"[k % 2], first + 32) for k, (first, _) in enumerate(busy))
    idle = Idle.of(streaky_site(busy=busy, events=events), None)
    plan = Plan(1, 3, 300, test_pairs=12, classifier_steps=2, shares=(0.6,), networks=("unet",))
    report, rows = natural_noise_study(idle, ["<b>.npz"], plan, Executor(), tmp_path)
    whole = [row for row in rows if row["activity"] is None and row["trained_snr_db"] is None]
    ssim = {(row["method"], row["noise"], row["snr_db"]): row["ssim"] for row in whole}
    denoisers = [(method, None) for method in ("none", "mean", "nearest", "ridge")]
    denoisers += [("unet", noise) for noise in ("real", "gan", "awgn", "mix", "shaped")]
    assert set(ssim) == {(*each, snr_db) for each in denoisers for snr_db in SNRS_DB}
    assert ssim["none", None, -10] < ssim["none", None, 25]
    assert [found["examples"] for found in whole[0]["classification"]] == [6, 6]
    html = report.html().decode()
    assert re.findall(r'src="(\w+)', html) == ["data"] * 4
    assert f"{ssim['unet', 'gan', 5] - ssim['none', None, 5]:.2f} ± 0.00" in html
    assert "<b>" not in html
