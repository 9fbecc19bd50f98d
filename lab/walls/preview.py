"""Pictures of a plan with its field, and of a motion's signatures."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from clearecho.lab.walls.dataset import Shoot, record
from clearecho.lab.walls.fields import Field, RandomWalls
from clearecho.lab.walls.people import Motion
from clearecho.lab.walls.pictures import PICTURE_S, Radar
from clearecho.stream.messages import Floats
from clearecho.stream.signatures.transforms import SPAN_DB, decibels

PIXELS = 700  # along each side of a plan
MOST_PICTURES = 16


def draw_plan(axes: Axes, walls: RandomWalls | Field, motion: Motion) -> None:
    """The walls, the radar, the motion's path, and one solution's field at the carrier."""
    field = walls.plus if isinstance(walls, RandomWalls) else walls
    plan, patch = field.problem.plan, field.problem.patch
    x_m, z_m = np.meshgrid(*(np.linspace(*span, PIXELS) for span in (patch.x_m, patch.z_m)))
    middle = len(field.problem.source.tones_hz) // 2
    values = field.at(np.column_stack((x_m.ravel(), z_m.ravel())), slice(middle, middle + 1))
    level_db = decibels(np.abs(values.reshape(x_m.shape)) ** 2)
    extent = (*patch.x_m, *patch.z_m)
    picture = axes.imshow(level_db, extent=extent, origin="lower", vmin=-55, vmax=-15)
    axes.figure.colorbar(picture, ax=axes, label="|H|², dB", shrink=0.7)
    x_m, z_m = np.meshgrid(*(np.linspace(*s, PIXELS) for s in (plan.floor.x_m, plan.floor.z_m)))
    axes.contourf(x_m, z_m, ~plan.is_open(x_m, z_m), [0.5, 1], colors="grey")
    axes.plot(*motion.footprint_m[:, 0].T, "r-", label="path")
    axes.plot(*plan.radar.at_m, "k^", label="radar")
    axes.set(xlim=plan.floor.x_m, ylim=plan.floor.z_m, xlabel="x, m", ylabel="z, m")
    axes.legend(loc="lower right", fontsize=8)


def draw_signatures(figure: Figure | SubFigure, radar: Radar, rows: Mapping[str, Floats]) -> None:
    """A row for each run of pictures. Every picture is scaled to its own peak."""
    grid, scale = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0], radar.axes
    for axes, (title, images) in zip(grid, rows.items(), strict=True):
        span_db, low = SPAN_DB[radar.kind], scale.first - scale.step / 2
        picture = axes.imshow(
            (np.concatenate(list(images), axis=1) - 1) * span_db,
            extent=(0, len(images) * PICTURE_S, low, low + scale.step * images.shape[1]),
            vmin=-span_db,
            vmax=0,
            origin="lower",
            aspect="auto",
            cmap="inferno",
        )
        axes.set_ylabel("Doppler, Hz" if radar.kind == "doppler" else "range, m")
        axes.set_title(title, fontsize=9, loc="left", parse_math=False)
    grid[-1].set_xlabel("time, s")
    figure.colorbar(picture, ax=grid, label="dB below each picture's peak", shrink=0.8)


def preview_figure(shoot: Shoot, motion: Motion) -> Figure:
    figure = Figure(figsize=(14, 5.5), layout="constrained")
    figure.suptitle(f"Simulated, at {shoot.radar.carrier_hz / 1e9:g} GHz")
    left, right = figure.subfigures(1, 2, squeeze=False)[0]
    draw_plan(left.subplots(), shoot.walls[0], motion)
    snr_db = sum(shoot.snr_db) / 2
    once = shoot._replace(walls=shoot.walls[:1], realisations=1, snr_db=(snr_db, snr_db))
    pairs = record(once, motion, 0).pairs(shoot.radar)[:MOST_PICTURES]
    rows = {"free space": pairs.clean, f"among the walls, SNR {snr_db:g} dB": pairs.noisy}
    draw_signatures(right, shoot.radar, rows)
    return figure
