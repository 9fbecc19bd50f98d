"""The natural noise study, written up in the order of the paper's Figures 6–9 and Tables III–V."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from clearecho.lab.evaluation.comparison import ALL_LABELS
from clearecho.lab.executor import Executor, Job
from clearecho.lab.noise.activities import TEST_SHARE, usable_events
from clearecho.lab.noise.idle import Idle
from clearecho.lab.noise.likeness import LAGS, Likeness
from clearecho.lab.noise.models import NOISE_LABELS
from clearecho.lab.studies.natural_noise import (
    DEFAULT,
    GRADES_DB,
    LOW_SNR_DB,
    SHOWN,
    SNRS_DB,
    UNSEEN_SHARE,
    Denoiser,
    Plan,
    Trial,
    trial,
)
from clearecho.lab.studies.report import Report, spread
from clearecho.lab.studies.trials import read_trial
from clearecho.stream.messages import Floats

Values = NDArray[np.float64]  # the last axis is the seeds'
NONE = Denoiser("none")
_NOISES = {"unseen": "unseen site noise"} | {str(name): text for name, text in NOISE_LABELS.items()}


class _Scores:
    def __init__(self, trials: Sequence[Trial]) -> None:
        self._seeds = [{result[:3]: result for result in each.results} for each in trials]
        self.denoisers = list(dict.fromkeys(result.denoiser for result in trials[0].results))
        found = [
            {result.activity for result in each.results if result.snr_db == snr_db}
            for each in trials
            for snr_db in GRADES_DB
        ]
        self.activities = sorted(filter(None, set.intersection(*found)))

    def of(
        self, denoiser: Denoiser, field: str, snr_db: float, activity: str | None = None
    ) -> Values:
        return np.array([getattr(each[denoiser, snr_db, activity], field) for each in self._seeds])

    def gain(self, denoiser: Denoiser, *what: Any) -> Values:
        return self.of(denoiser, *what) - self.of(NONE, *what)

    def overall(self, denoiser: Denoiser, field: str) -> Values:
        """The mean over the SNRs. For "error", that of the squared error."""
        if field == "error":
            each = [10 ** (-self.of(denoiser, "psnr_db", snr_db) / 10) for snr_db in SNRS_DB]
        else:
            each = [self.of(denoiser, field, snr_db) for snr_db in SNRS_DB]
        return np.asarray(np.mean(each, axis=0))


def natural_noise_study(
    idle: Idle, sources: Sequence[str], plan: Plan, executor: Executor, scratch: Path
) -> tuple[Report, list[dict[str, Any]]]:
    """Run the study. Returns its report, and a row for each denoiser, SNR, activity and seed."""
    jobs = (Job.of(scratch, trial, idle, plan, seed) for seed in range(plan.seeds))
    read = [read_trial(path, Trial) for path in executor.run(jobs, "Studying")]
    trials, pictures = [each for each, _ in read], read[0][1]
    scores, site = _Scores(trials), idle.site
    simulated = "simulated interference: thermal noise, mains hum, a fan and radio bursts"
    report = Report(f"Learning from natural noise{'' if sources else ', simulated'}")
    report.section(
        "Set-up",
        "This repeats Tang et al., Learning from Natural Noise to Denoise Micro-Doppler "
        f"Spectrogram (arXiv 2102.06887), on {', '.join(sources) or simulated}. Of "
        f"{idle.frames * site.frame_s:.0f} s of idle time, the last {UNSEEN_SHARE:.0%} is unseen: "
        "every test uses its noise, and no model learns from it. The people in the pairs are "
        "simulated. An SNR is a picture's mean signal power over the median idle level. Figures "
        f"are means ± standard deviations over {plan.seeds} seeds, which share the recording.",
    )
    _noise_models(report, trials, pictures)
    _summary(report, scores)
    _gains(report, scores, pictures)
    _classification(report, trials, pictures, recorded=bool(usable_events(site)))
    return report, [row for each in trials for row in _rows(each)]


def _rows(each: Trial) -> Iterable[dict[str, Any]]:
    """A denoiser's rows at every SNR also carry what is known of it as a whole."""
    for result in each.results:
        row = result._asdict() | result.denoiser._asdict() | {"seed": each.seed}
        del row["denoiser"]
        if result.activity is None:
            if result.denoiser.noise:
                row |= each.likenesses[result.denoiser.noise]._asdict()
            if result.snr_db == LOW_SNR_DB:
                row["classification"] = [
                    dict(zip(found._fields[1:], found[1:], strict=True))
                    for found in each.accuracies
                    if found.denoiser == result.denoiser
                ]
        yield row


def _label(denoiser: Denoiser) -> str:
    method, noise, snr_db, only = denoiser
    label = ALL_LABELS[method] + (f", {NOISE_LABELS[noise]}" if noise else "")
    return label if snr_db is None else f"{label}, {'only at' if only else 'near'} {snr_db:g} dB"


def _noise_models(report: Report, trials: Sequence[Trial], pictures: dict[str, Floats]) -> None:
    report.section(
        "Noise models (Figure 6)",
        "AWGN and the mixture, which is half Gaussian and half uniform, have the mean and "
        "variance of the site's levels. Shaped AWGN has those of each place. Real patches come "
        "from the earlier idle time, and a signature's are spliced in twos. "
        f"Correlations are taken about the mean patch, and errors are rms over {LAGS} lags.",
    )
    patches = {text: pictures[f"noise/{name}"] for name, text in _NOISES.items()}
    limits_db = np.quantile(pictures["noise/unseen"], (0.02, 0.999))
    shown = {text: each[: 2 * SHOWN] for text, each in patches.items()}
    report.figure(_strips(shown, limits_db, "dB over the floor"), "Patches of each noise model")
    report.figure(_statistics_figure(pictures), "Histograms, and correlations along both axes")
    found = {name: np.array([t.likenesses[name] for t in trials]).T for name in NOISE_LABELS}
    error = Likeness._fields.index("correlation_error")
    report.table(
        ["Distance from unseen noise", "histogram, dB", "rows", "columns", "both", "over AWGN's"],
        (
            [
                text,
                *(spread(v, 3) for v in (*found[name], found[name][error] / found["awgn"][error])),
            ]
            for name, text in NOISE_LABELS.items()
        ),
    )


def _summary(report: Report, scores: _Scores) -> None:
    report.section(
        "Denoisers",
        f"Means over SNRs from {SNRS_DB[0]} to {SNRS_DB[-1]} dB. Each network was trained once on "
        "each noise model, over that range and on empty pictures. The last column is its squared "
        "error over that of the same network trained on AWGN. Controls learn from real patches.",
    )

    def row(each: Denoiser) -> list[str]:
        rival = Denoiser(each.method, "awgn") if each.noise else None
        ratio = rival and spread(scores.overall(each, "error") / scores.overall(rival, "error"), 2)
        figures = (spread(scores.overall(each, f), n) for f, n in (("ssim", 3), ("psnr_db", 1)))
        return [_label(each), *figures, ratio or ""]

    report.table(["", "SSIM", "PSNR, dB", "error over AWGN's"], map(row, _blind(scores)))


def _blind(scores: _Scores) -> list[Denoiser]:
    """Those that were not trained for one SNR: the controls, and then network by network."""
    blind = [each for each in scores.denoisers if each.trained_snr_db is None]
    return sorted(blind, key=lambda each: list(ALL_LABELS).index(each.method))


def _gains(report: Report, scores: _Scores, pictures: dict[str, Floats]) -> None:
    report.section("Examples (Figure 7)", f"The first test pictures at {GRADES_DB[0]} dB.")
    shown = {"clean": pictures["example/clean"]} | {
        _label(each).replace(", ", ",\n"): pictures[f"example/{each.method}/{each.noise}"]
        for each in _blind(scores)
        if each == NONE or each.noise == "gan" or (each.method == DEFAULT and each.noise != "mix")
    }
    report.figure(_strips(shown, (0, 1), "level"), "Clean, noisy and denoised")

    def by_snr(title: str, denoisers: Iterable[Denoiser], field: str, digits: int) -> None:
        rows = (
            [_label(each), *(spread(scores.gain(each, field, snr), digits) for snr in SNRS_DB)]
            for each in denoisers
            if each != NONE
        )
        report.table([title, *(f"{snr_db} dB" for snr_db in SNRS_DB)], rows)

    report.section("Gains by SNR (Table III)", "Over the noisy picture.")
    by_snr("Gain in SSIM", _blind(scores), "ssim", 2)
    by_snr("Gain in PSNR, dB", _blind(scores), "psnr_db", 1)
    report.section(
        "The training SNR",
        "One network, trained over the range, mostly near one SNR, or only at one.",
    )
    matched = [each for each in scores.denoisers if each[:2] == (DEFAULT, "real")]
    by_snr("Gain in PSNR, dB", matched, "psnr_db", 1)

    method = "dncnn" if Denoiser("dncnn", "gan") in scores.denoisers else DEFAULT
    report.section("Gains by activity (Table IV)", f"Of the {ALL_LABELS[method]}.")
    for field, title, digits in (("ssim", "Gain in SSIM", 2), ("psnr_db", "Gain in PSNR, dB", 1)):
        rows = (
            [
                f"{snr_db} dB, {NOISE_LABELS[each.noise]}",
                *(spread(scores.gain(each, field, snr_db, a), digits) for a in scores.activities),
            ]
            for snr_db in GRADES_DB
            for each in _blind(scores)
            if each.method == method and each.noise
        )
        report.table([title, *scores.activities], rows)


def _classification(
    report: Report, trials: Sequence[Trial], pictures: dict[str, Floats], *, recorded: bool
) -> None:
    usual = f"{trials[0].examples_snr_db:.0f} dB"
    report.section(
        "Classification (Figures 8 and 9, Table V)",
        f"The activities are {'those recorded' if recorded else 'simulated, in real patches'}, at "
        f"a median SNR of {usual}. For {LOW_SNR_DB} dB they are turned down, and real noise is "
        f"added. A small VGG-style network is tested on the last {TEST_SHARE:.0%} of each "
        "activity. Each row's network is trained on that row's pictures, so the first row is a "
        "classifier that has learned the noise.",
    )
    levels = {True: f"{LOW_SNR_DB} dB", False: usual}
    shown = {
        f"{text},\n{ALL_LABELS[method]}": pictures[f"activities/{low}/{method}"]
        for low, text in levels.items()
        for method in ("none", DEFAULT)
    }
    limits = np.quantile(pictures["activities/False/none"], (0.001, 0.97))
    report.figure(_strips(shown, limits, "level"), "Test activities, before and after denoising")
    seeds = [{found[:3]: found.accuracy for found in each.accuracies} for each in trials]
    for low, text in levels.items():
        found = [each for each in trials[0].accuracies if each.low_snr == low]
        sizes = {each.share: each.examples for each in found}
        rows = (
            [
                _label(denoiser),
                *(spread(100 * np.array([s[denoiser, low, m] for s in seeds]), 1) for m in sizes),
            ]
            for denoiser in dict.fromkeys(each.denoiser for each in found)
        )
        report.table([f"Accuracy at {text}, %", *(f"{n} examples" for n in sizes.values())], rows)


def _strips(rows: dict[str, Floats], limits: Any, unit: str) -> Figure:
    """For each name, its pictures side by side."""
    figure = Figure(figsize=(10, 1.05 * len(rows) + 0.2), layout="constrained")
    grid = figure.subplots(len(rows), squeeze=False)[:, 0]
    for axes, (name, images) in zip(grid, rows.items(), strict=True):
        parted = np.pad(images, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
        strip = axes.imshow(
            np.hstack(list(parted)),
            "inferno",
            aspect="auto",
            origin="lower",
            interpolation="nearest",
        )
        strip.set_clim(*limits)
        axes.set(xticks=[], yticks=[])
        axes.set_ylabel(name, fontsize=8, rotation=0, ha="right", va="center")
    figure.colorbar(strip, ax=list(grid), shrink=0.6, aspect=30, label=unit)
    return figure


def _statistics_figure(pictures: dict[str, Floats]) -> Figure:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    levels, *lags = figure.subplots(1, 3)
    low_db, high_db = np.quantile(pictures["noise/unseen"], (0.001, 0.999))
    for name, text in _NOISES.items():
        style: dict[str, Any] = {"color": "k", "lw": 2.5} if name == "unseen" else {"lw": 1.2}
        shares, edges = np.histogram(pictures[f"noise/{name}"], 50, (low_db - 2, high_db + 2))
        levels.semilogy((edges[1:] + edges[:-1]) / 2, shares / shares.sum(), label=text, **style)
        for axes, values in zip(lags, pictures[f"correlations/{name}"], strict=True):
            axes.plot(range(1, LAGS + 1), values, **style)
    levels.set(xlabel="dB over the floor", ylabel="share of the pixels")
    for axes, along in zip(lags, ("rows", "columns"), strict=True):
        axes.set(xlabel=f"{along} apart", ylabel="correlation")
    figure.legend(loc="outside upper center", ncols=len(_NOISES))
    return figure
