"""The frontal study, written up in the order of the paper's Figures 15 and 16 and Table I."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from clearecho.lab.evaluation.comparison import LABELS
from clearecho.lab.evaluation.pictures import examples_figure
from clearecho.lab.executor import Executor, Job
from clearecho.lab.studies.frontal import Condition, Plan, Result, conditions, trial
from clearecho.lab.studies.report import Report, spread
from clearecho.lab.studies.trials import read_trial
from clearecho.stream.messages import Floats

AXES = {
    "snr_db": "SNR, dB",
    "scr_db": "signal to clutter, dB",
    "mismatch_percent": "label mismatch, %",
    "nodes": "nodes in the first hidden layer",
}
PAPER_TIMES = {"dae": (205.3, 76), "sparse-dae": (228.3, 66), "stacked-sdae": (466.3, 0.7)}
FIGURE_15_NODES = (100, 500)


def frontal_study(
    plan: Plan, executor: Executor, scratch: Path
) -> tuple[Report, list[dict[str, Any]]]:
    """Run the study. Returns its report, and a row for each method, condition and seed."""
    results, pictures = list[Result](), dict[str, Floats]()
    jobs = (
        Job.of(scratch, trial, condition, seed, plan.epochs)
        for seed in range(plan.seeds)
        for condition in conditions(plan)
    )
    for path in executor.run(jobs, "Studying"):
        found, outputs = read_trial(path, list[Result])
        results += found
        _, condition, seed, *_ = found[0]
        if seed == 0 and condition in [Condition(nodes=nodes) for nodes in FIGURE_15_NODES]:
            clean = outputs["clean"]
            pictures |= {method: outputs[method] for method in ("none", "mean", "ridge")}
            for method in ("stacked-sdae", "stacked-sdae-refined"):
                pictures[f"{LABELS[method]}\n{condition.nodes} nodes"] = outputs[method]

    report, usual = Report("Denoising frontal images, simulated"), Condition()
    report.section(
        "Set-up",
        "This repeats section V of Ram, Vishwakarma et al., Sparsity Based Autoencoders for "
        "Denoising Cluttered Radar Signatures (arXiv 2101.12445), on simulated data only. Five "
        "people with a box in each hand stand 2 m from a 4×4 array, at 90 orientations each. Four "
        "give the 360 pairs for training and validation, and the fifth gives the 90 for testing. "
        f"Figures are means ± standard deviations over {plan.seeds} seeds, each with new people. "
        f"Unless swept, the SNR is {usual.snr_db} dB, signal to clutter {usual.scr_db} dB, no "
        f"label is mismatched, and the first hidden layer has {usual.nodes} nodes. Both ratios "
        "are of mean image power. The mean image ignores its input, so a method has learned "
        "something only where it beats that.",
    )
    report.section("Examples (Figure 15)", "Evenly spaced test images of the first seed.")
    report.figure(examples_figure(pictures, clean, count=4), "Clean, cluttered and denoised")
    report.section("SSIM (Figure 16)", "Dashed lines are the controls.")
    report.figure(_sweeps_figure(results, plan), "SSIM against each of the four sweeps")
    for sweep, values in plan.sweeps.items():
        points = [Condition(**{sweep: value}) for value in values]
        rows = (
            [label, *(spread(_values(results, method, point, "ssim"), 3) for point in points)]
            for method, label in LABELS.items()
        )
        report.table([f"SSIM by {AXES[sweep]}", *map(str, values)], rows)
    report.section(
        "Error and time (Table I)",
        "At the usual condition. The paper's times are for Matlab on a Core i7-5500.",
    )
    header = ["", "NMSE", "PSNR, dB", "train, s", "test, ms", "paper: train, s", "paper: test, ms"]
    report.table(header, (_summary(results, method) for method in LABELS))
    return report, [_flat(result) for result in results]


def _flat(result: Result) -> dict[str, Any]:
    row = result._asdict()
    return row | dict(row.pop("condition")._asdict())


def _values(
    results: Sequence[Result], method: str, condition: Condition, field: str
) -> NDArray[np.float64]:
    """One for each seed."""
    found = (getattr(r, field) for r in results if (r.method, r.condition) == (method, condition))
    return np.array([value for value in found if value is not None])


def _summary(results: Sequence[Result], method: str) -> list[str]:
    fields = {"nmse": 3, "psnr_db": 1, "train_s": 2, "test_ms": 4}
    ours = (spread(_values(results, method, Condition(), f), n) for f, n in fields.items())
    return [LABELS[method], *ours, *map(str, PAPER_TIMES.get(method, ("", "")))]


def _sweeps_figure(results: Sequence[Result], plan: Plan) -> Figure:
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    for axes, (sweep, values) in zip(figure.subplots(2, 2).flat, plan.sweeps.items(), strict=True):
        for method, label in LABELS.items():
            ssim = np.array(
                [_values(results, method, Condition(**{sweep: v}), "ssim") for v in values]
            )
            style = "o-" if "dae" in method else "--"
            axes.errorbar(values, ssim.mean(1), ssim.std(1), fmt=style, ms=4, lw=1.2, label=label)
        axes.set(xlabel=AXES[sweep], ylabel="SSIM", xscale="log" if sweep == "nodes" else "linear")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure
