"""A model put through the simulated cases, beside the controls."""

import numpy as np
from rich.table import Table

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.data.shots import training_pairs
from clearecho.lab.data.studio import Studio
from clearecho.lab.evaluation.cases import CASES, Take
from clearecho.lab.evaluation.comparison import Controls, denoised
from clearecho.stream.arrays import ARRAYS, RadarArray
from clearecho.stream.denoising.model import AnyModel
from clearecho.stream.errors import UserError
from clearecho.stream.imaging.grid import virtual_grid
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import IMAGE_SIDE, Floats
from clearecho.stream.progress import progress

SEED = 1000  # none of the recipe's
CONTROL_SHOTS = 5  # for the controls to learn from, for each shot of a case


def array_for(model: AnyModel, name: str | None) -> RadarArray:
    """The named array, or else the first that the model fits."""
    for array in [ARRAYS[name]] if name else ARRAYS.values():
        aperture = virtual_grid(array, ImagingSettings()).aperture
        if not (reason := model.info.input.misfit((IMAGE_SIDE, IMAGE_SIDE), aperture)):
            return array
    raise UserError(
        f"The model {model.name} does not fit the simulated cases: {reason}. Give it a pairs file."
    )


def run_cases(
    model: AnyModel, array: RadarArray, shots: int, *, snr_db: float | None, steady: bool
) -> tuple[Table, dict[str, Floats], Floats]:
    """The table, and for a picture the outputs and clean images of one frame from each case."""
    rng = np.random.default_rng(SEED)
    studio = Studio(array, rng)
    known = training_pairs([studio], rng, CONTROL_SHOTS * shots + 10)
    controls = Controls(*known.split(0.1, SEED))

    table, examples = Table("case", "measure", box=None), []
    for case in progress(CASES, "Evaluating"):
        staged = [case.shot(rng) for _ in range(shots)]
        level_db = snr_db if case.noisy else None
        films = [studio.film(shot._replace(snr_db=level_db, steady=steady)) for shot in staged]
        pairs = Pairs.joined(films)
        outputs = controls(pairs) | {
            "alone": model.denoise(pairs.noisy),
            "model": denoised(model, pairs),
            "clean": pairs.clean,
        }
        ends = np.cumsum([len(film) for film in films])[:-1]
        takes = [
            list(map(Take, staged, np.split(pairs.clean, ends), np.split(images, ends)))
            for images in outputs.values()
        ]
        for name, measure in case.measures.items():
            table.add_row(case.title, name, *(f"{measure(each):.4f}" for each in takes))
        examples.append({method: images[-1].copy() for method, images in outputs.items()})
    for column, method in zip(table.columns[2:], outputs, strict=True):
        column.header = method
    stacked = {method: np.array([each[method] for each in examples]) for method in outputs}
    return table, stacked, stacked.pop("clean")
