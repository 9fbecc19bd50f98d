"""A model applied to a signature of any length, in pictures that overlap by half."""

import numpy as np

from clearecho.stream.denoising.model import AnyModel
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Floats, SignatureKind
from clearecho.stream.signatures.transforms import SPAN_DB


def denoised_db(model: AnyModel, power_db: Floats, kind: SignatureKind) -> Floats:
    """From (rows, time) to the same. Black is one span below the peak of the pictures there."""
    (_, length), columns, span_db = power_db.shape, model.info.input.shape[1], SPAN_DB[kind]
    if length < columns:
        raise UserError(f"The model {model.name} needs {columns} columns, not {length}. Give more.")
    total, weights = np.zeros(power_db.shape, np.float32), np.zeros(length, np.float32)
    fade = np.hanning(columns + 2)[1:-1].astype(np.float32)
    for first in [*range(0, length - columns, max(columns // 2, 1)), length - columns]:
        part = slice(first, first + columns)
        peak_db = power_db[:, part].max()
        image = (1 + (power_db[:, part] - peak_db) / span_db).clip(0)
        total[:, part] += fade * (peak_db + span_db * (model.denoise(image) - 1))
        weights[part] += fade
    return total / weights
