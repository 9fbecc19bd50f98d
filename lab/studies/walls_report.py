"""The walls study, run and written up in the order of the paper's figures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import numpy as np
from matplotlib.figure import Figure
from msgspec.structs import replace

from clearecho.lab.evaluation.comparison import LABELS as USUAL_LABELS
from clearecho.lab.executor import Executor, Job
from clearecho.lab.studies import walls as study
from clearecho.lab.studies.report import Report
from clearecho.lab.studies.trials import read_trial
from clearecho.lab.studies.walls import CARRIERS_HZ, WALLS_S_PER_M, Condition, Plan, Result
from clearecho.lab.walls import fields, people
from clearecho.lab.walls.dataset import Shoot, record
from clearecho.lab.walls.pictures import Radar
from clearecho.lab.walls.plan import Plan as FloorPlan
from clearecho.lab.walls.plan import read_plan
from clearecho.lab.walls.preview import draw_plan, draw_signatures
from clearecho.lab.walls.solver import Problem
from clearecho.stream.messages import Floats, SignatureKind

LABELS = USUAL_LABELS | {"svd": "SVD filtering", "wavelet": "wavelet filtering"}
MODELS = [method for method in LABELS if "dae" in method]
CONTROLS = ["none", "mean", "nearest", "ridge"]
KINDS: dict[SignatureKind, str] = {"doppler": "spectrograms", "range": "range profiles"}
FIGURE_SNR_DB = 20
PAPER_BEFORE_SSIM = 0.05  # in its Table II
PAPER_TABLE = {"none": "0.05 / 0.22", "svd": "0.06 / 0.10", "wavelet": "0.08 / 0.11"}
PAPER_TABLE |= {"stacked-sdae": "0.92 / 0.01"}

Walls = dict[float, tuple[fields.RandomWalls, ...]]  # by carrier
Results = dict[Condition, dict[tuple[str, float | None], Result]]  # then by method and wall


def walls_study(
    plan: Plan, executor: Executor, scratch: Path, floor: FloorPlan | None = None
) -> tuple[Report, list[dict[str, Any]]]:
    """Run the study. Returns its report, and a row for each condition, method and wall."""
    floor = floor or read_plan("t-corridor")
    problems = [
        Problem(
            plan=floor.with_conductivity(s_per_m),
            source=Radar("range", carrier_hz).source,
            patch=people.patch(floor),
        )
        for carrier_hz in plan.carriers_hz
        for s_per_m in WALLS_S_PER_M
    ]
    walls = _by_carrier(fields.random_walls(problems, executor))
    anew = [replace(p, seed=1) for p in problems if p.source.carrier_hz in plan.unseen_carriers_hz]
    fresh = _by_carrier(fields.solved(anew, executor))

    conditions = study.conditions(plan)
    jobs = [
        Job.of(scratch, study.trial, c, plan, walls[c.carrier_hz], fresh[c.carrier_hz])
        for c in conditions
    ]
    results: Results = {}
    pictures: dict[Condition, dict[str, Floats]] = {}
    for condition, path in zip(conditions, executor.run(jobs, "Training"), strict=True):
        found, pictures[condition] = read_trial(path, list[Result])
        results[condition] = {(each.method, each.wall_s_per_m): each for each in found}

    report = Report("Denoising signatures around a corner, simulated")
    _set_up(report, plan, walls)
    _signatures(report, walls)
    _sweeps(report, plan, results)
    _hardest(report, results)
    _benchmark(report, plan, results, pictures)
    _unseen(report, plan, results, pictures)
    return report, list(_rows(results))


def _by_carrier(solved: list[Any]) -> dict[float, tuple[Any, ...]]:
    return {hz: tuple(s for s in solved if s.problem.source.carrier_hz == hz) for hz in CARRIERS_HZ}


def _rows(results: Results) -> Iterator[dict[str, Any]]:
    for condition, found in results.items():
        for result in found.values():
            row = result._asdict() | condition._asdict()
            del row["history"]
            yield row


def _name(condition: Condition) -> str:
    return f"{KINDS[condition.signature]}, {condition.carrier_hz / 1e9:g} GHz"


def _table(report: Report, results: Results, columns: dict[str, Condition], **extra: Any) -> None:
    """SSIM / NMSE of each method on the three walls together. `extra` columns are by method."""
    rows = (
        [
            label,
            *(_both(results[condition][method, None]) for condition in columns.values()),
            *(column.get(method, "") for column in extra.values()),
        ]
        for method, label in LABELS.items()
    )
    report.table(["SSIM / NMSE", *columns, *extra], rows)


def _both(result: Result) -> str:
    return f"{result.ssim:.3f} / {result.nmse:.3f}"


def _set_up(report: Report, plan: Plan, walls: Walls) -> None:
    count = len(WALLS_S_PER_M) * study.REALISATIONS * plan.repeats * study.PICTURES
    report.section(
        "Set-up (Figure 2)",
        "This repeats sections III, IV and VI of Ram, Vishwakarma et al., Sparsity Based "
        "Autoencoders for Denoising Cluttered Radar Signatures (arXiv 2101.12445), on simulated "
        f"data only. One walk of 6 s gives 8 clean pictures and {count:,} noisy ones, of which a "
        "random 70% train one model for all three walls. So every test picture's answer was met in "
        "training. The pictures are mostly dark and much alike: the mean training image, which "
        "ignores its input, scores a high SSIM, and a method has learned something only where it "
        "beats that. SNR is the walk's mean echo power over the noise's, which is far harsher than "
        "the paper's ratio of the weakest receivable signal to the noise. There is one seed.",
    )
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, wall in zip(figure.subplots(1, 2), walls[CARRIERS_HZ[0]], strict=False):
        draw_plan(axes, wall, people.plain_walk(wall.problem.plan))
        axes.set_title(f"{wall.problem.plan.material.conductivity_s_per_m:g} S/m, 2.4 GHz")
    report.figure(figure, "The corridor, and the field where people walk")


def _signatures(report: Report, walls: Walls) -> None:
    radars = [Radar(kind, carrier_hz) for kind in KINDS for carrier_hz in CARRIERS_HZ]
    for number, radar in enumerate(radars, start=3):
        if not walls[radar.carrier_hz]:
            continue
        shoot = Shoot(radar, walls[radar.carrier_hz], 1, (FIGURE_SNR_DB, FIGURE_SNR_DB))
        pairs = record(shoot, people.plain_walk(shoot.walls[0].problem.plan), 0).pairs(radar)
        rows = {"free space": pairs.clean[: study.PICTURES]}
        for s_per_m, images in zip(WALLS_S_PER_M, np.split(pairs.noisy, 3), strict=True):
            rows[f"{s_per_m:g} S/m"] = images
        title = f"{KINDS[radar.kind].capitalize()} at {radar.carrier_hz / 1e9:g} GHz"
        report.section(f"{title} (Figure {number})", f"Among walls the SNR is {FIGURE_SNR_DB} dB.")
        _pictures(report, radar, rows, title)


def _pictures(report: Report, radar: Radar, rows: dict[str, Floats], description: str) -> None:
    figure = Figure(figsize=(10, 1.45 * len(rows) + 0.5), layout="constrained")
    draw_signatures(figure, radar, rows)
    report.figure(figure, description)


def _examples(report: Report, condition: Condition, pictures: dict[str, Floats]) -> None:
    shown = ("none", "wavelet", "svd", "ridge", "stacked-sdae", "stacked-sdae-refined")
    rows = {"free space": pictures["clean"]} | {LABELS[each]: pictures[each] for each in shown}
    _pictures(report, condition.radar, rows, f"Examples of {_name(condition)}")


def _sweeps(report: Report, plan: Plan, results: Results) -> None:
    report.section(
        "Convergence (Figure 9)",
        f"Spectrograms at 2.4 GHz and 0 dB. Training stops after {study.ROUNDS} rounds at most.",
    )
    figure = Figure(figsize=(6.5, 3.4), layout="constrained")
    axes, found = figure.subplots(), results[Condition("paper", "doppler", CARRIERS_HZ[0], 0)]
    for method in MODELS[:-1]:
        history = found[method, None].history
        axes.plot(range(1, len(history) + 1), history, "o-", ms=3, label=LABELS[method])
    axes.set(xlabel="round", ylabel="objective, per pair")
    axes.locator_params("x", integer=True)
    axes.legend()
    report.figure(figure, "The objective after each round")

    sweeps = {
        "mismatch_percent": (plan.mismatches_percent, "label mismatch, %", "The SNR is −10 dB."),
        "snr_db": (plan.snrs_db, "SNR, dB", "20% of the training labels are mismatched."),
    }
    for number, (kind, swept) in enumerate(((k, s) for k in KINDS for s in sweeps), start=10):
        values, axis, held = sweeps[swept]
        title = f"{KINDS[kind].capitalize()} by {axis.partition(',')[0]}"
        report.section(f"{title} (Figure {number})", f"{held} Dashed lines need no network.")
        figure = Figure(figsize=(11, 7), layout="constrained")
        grid = figure.subplots(2, len(plan.carriers_hz), sharex=True, squeeze=False)
        for column, carrier_hz in zip(grid.T, plan.carriers_hz, strict=True):
            base = Condition(
                "paper", kind, carrier_hz, study.SWEEP_SNR_DB, study.SWEEP_MISMATCH_PERCENT
            )
            points = [results[base._replace(**{swept: value})] for value in values]  # type: ignore[arg-type]
            for method, label in LABELS.items():
                style = "o-" if method in MODELS else "--"
                for axes, measure in zip(column, ("ssim", "nmse"), strict=True):
                    line = [getattr(point[method, None], measure) for point in points]
                    axes.plot(values, line, style, ms=3, lw=1.2, label=label)
            column[0].set(title=f"{carrier_hz / 1e9:g} GHz", ylabel="SSIM", ylim=(0, 1.02))
            column[1].set(xlabel=axis, ylabel="NMSE", yscale="log")
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
        report.figure(figure, title)


def _hardest(report: Report, results: Results) -> None:
    if not (hardest := [c for c in results if (c.snr_db, c.mismatch_percent) == (-10, 50)]):
        return
    report.section(
        "At −10 dB with half of the labels mismatched",
        "The paper reports an SSIM of 0.80 for spectrograms and 0.75 for range profiles, at 2.4 "
        "and 5 GHz, and less at 10 GHz.",
    )
    _table(report, results, {_name(condition): condition for condition in hardest})


def _benchmark(
    report: Report, plan: Plan, results: Results, pictures: dict[Condition, dict[str, Floats]]
) -> None:
    columns = {
        f"{s} dB": Condition("paper", "doppler", CARRIERS_HZ[0], s) for s in plan.table_snrs_db
    }
    like_theirs = min(
        columns.values(), key=lambda c: abs(results[c]["none", None].ssim - PAPER_BEFORE_SSIM)
    )
    report.section(
        "Against SVD and wavelet filtering (Table II and Figure 17)",
        "Spectrograms at 2.4 GHz, with no mismatch. The paper does not give this table's SNR. Its "
        f"SSIM before denoising is nearest to ours at {like_theirs.snr_db} dB, which the figure "
        "shows, among walls of 100 S/m. Each filter has its best strength for each SNR.",
    )
    _table(report, results, columns, paper=PAPER_TABLE)
    _examples(report, like_theirs, pictures[like_theirs])


def _unseen(
    report: Report, plan: Plan, results: Results, pictures: dict[Condition, dict[str, Floats]]
) -> None:
    report.section(
        "Unseen people, paths and walls",
        f"Models learn from {plan.walks} random walks at {study.UNSEEN_SNR_DB} dB, and are tested "
        f"on {plan.walks // 6} others, among walls whose cells were drawn anew.",
    )
    columns = {_name(c): c for c in results if c.protocol == "unseen"}
    _table(report, results, columns)

    def ratio(condition: Condition, wall: float | None) -> str:
        model, control = (
            min(results[condition][method, wall].nmse for method in methods)
            for methods in (MODELS, CONTROLS)
        )
        return f"{model / control:.2f}"

    walls = {"all walls": None} | {f"{s_per_m:g} S/m": s_per_m for s_per_m in WALLS_S_PER_M}
    rows = ([name, *(ratio(c, wall) for c in columns.values())] for name, wall in walls.items())
    report.table(["NMSE, best model over best control", *columns], rows)
    for kind in get_args(SignatureKind):
        first = next(c for c in columns.values() if c.signature == kind)
        _examples(report, first, pictures[first])
