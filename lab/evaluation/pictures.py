"""Examples side by side, on one scale."""

import numpy as np
from matplotlib.figure import Figure

from clearecho.lab.evaluation.comparison import ALL_LABELS
from clearecho.stream.messages import Floats


def examples_figure(outputs: dict[str, Floats], clean: Floats, count: int = 5) -> Figure:
    """A row for each of `count` evenly spaced images, so that none is picked for its looks."""
    columns = {"clean": clean} | outputs
    count = min(count, len(clean))
    figure = Figure(figsize=(1.55 * len(columns) + 0.6, 1.5 * count + 0.5), layout="constrained")
    grid = figure.subplots(count, len(columns), squeeze=False)
    for row, index in enumerate(((np.arange(count) + 0.5) * len(clean) / count).astype(int)):
        for axes, (method, images) in zip(grid[row], columns.items(), strict=True):
            picture = axes.imshow(
                images[index], vmin=0, vmax=1, origin="lower", cmap="inferno", aspect="auto"
            )
            axes.set(xticks=[], yticks=[])
            if row == 0:
                axes.set_title(ALL_LABELS.get(method, method), fontsize=8, parse_math=False)
        grid[row, 0].set_ylabel(f"image {index}", fontsize=8)
    figure.colorbar(picture, ax=grid, shrink=0.6, aspect=30, label="amplitude")
    return figure
