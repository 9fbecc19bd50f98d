"""A model's output beside that of three controls.

Radar images of people are much alike, so even a method that ignores its input scores well. A
network has earned its place only by what it gains over these.
"""

import numpy as np
from rich.table import Table
from rich.text import Text

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.evaluation.metrics import score
from clearecho.lab.training.ridge import tuned
from clearecho.stream.denoising.model import AnyModel
from clearecho.stream.messages import Floats

LABELS = {
    "none": "no denoising",
    "mean": "mean training image",
    "nearest": "nearest training image",
    "ridge": "ridge regression",
    "dae": "DAE",
    "sparse-dae": "SparseDAE",
    "stacked-sdae": "StackedSDAE",
    "stacked-sdae-refined": "StackedSDAE, refined",
}
ALL_LABELS = LABELS | {"dncnn": "DnCNN", "unet": "UNet", "cae": "CAE"}


class Controls:
    """Each takes one frame at a time. `validation` chooses the ridge term."""

    def __init__(self, training: Pairs, validation: Pairs) -> None:
        self._training = training
        self._mean = training.clean.mean(axis=0, dtype=np.float64).astype(np.float32)
        self._ridge = tuned(*training.rows, *validation.rows)

    def __call__(self, test: Pairs) -> dict[str, Floats]:
        """What each control makes of the noisy images, by its id."""
        noisy = test.rows[0]
        return {
            "none": test.noisy,
            "mean": np.broadcast_to(self._mean, test.clean.shape),
            "nearest": self._nearest(noisy),
            "ridge": self._ridge(noisy).clip(0, 1).reshape(test.clean.shape),
        }

    def _nearest(self, noisy: Floats) -> Floats:
        """The clean twin of the noisy training image that is most like each one."""
        known = self._training.rows[0]
        half_energy = np.einsum("ij,ij->i", known, known) / 2
        parts = np.array_split(noisy, 1 + len(noisy) * len(known) // (1 << 24))
        nearest = [(half_energy - part @ known.T).argmin(axis=1) for part in parts]
        return np.take(self._training.clean, np.concatenate(nearest), axis=0)


def denoised(model: AnyModel, pairs: Pairs) -> Floats:
    """The noisy images through the live code, with whatever history and ranges they have."""
    noisy, frames = model.checked(pairs.noisy), model.sequence()
    out = np.empty_like(noisy)
    for k, count in enumerate(pairs.counts):
        if count == 0:
            frames.reset()
        if pairs.range_m is None or pairs.scale is None or pairs.time_s is None:
            out[k] = frames.step(noisy[k])
        else:
            out[k] = frames.step(noisy[k], pairs.range_m[k], pairs.scale[k], pairs.time_s[k])
    return out


def score_table(outputs: dict[str, Floats], clean: Floats) -> Table:
    table = Table("", "SSIM", "NMSE", "PSNR dB", box=None)
    for method, images in outputs.items():
        ssim, nmse, psnr_db = score(images, clean)
        table.add_row(
            Text(ALL_LABELS.get(method, method)), f"{ssim:.3f}", f"{nmse:.3f}", f"{psnr_db:.1f}"
        )
    return table
