"""How like real noise a model's patches are: in their levels, and in their texture."""

from typing import NamedTuple

import numpy as np
from scipy.stats import wasserstein_distance

from clearecho.stream.messages import Floats

LAGS = 8


class Likeness(NamedTuple):
    histogram_db: float  # the earth mover's distance between the two histograms of levels
    rows_error: float  # the rms difference in correlation between rows, over the lags
    columns_error: float
    correlation_error: float  # of both together


def correlations(patches_db: Floats) -> Floats:
    """(2, LAGS): of pixels 1, 2, ... rows apart, and columns apart. Lags that don't fit are 0.

    The mean patch is taken out first. A steady line is no texture, and any model can copy it.
    """
    varying = patches_db - patches_db.mean(axis=0)
    found = np.zeros((2, LAGS), np.float32)
    for axis, along in enumerate((varying.swapaxes(1, 2), varying)):
        for lag in range(1, min(LAGS + 1, along.shape[2])):
            found[axis, lag - 1] = np.mean(along[..., lag:] * along[..., :-lag])
    return np.asarray(found / max(float(varying.var()), 1e-12), np.float32)


def likeness(generated_db: Floats, real_db: Floats) -> Likeness:
    errors = np.square(correlations(generated_db) - correlations(real_db)).mean(axis=1)
    # A prime stride samples every row and column alike.
    distance_db = wasserstein_distance(generated_db.ravel()[::11], real_db.ravel()[::11])
    return Likeness(float(distance_db), *np.sqrt([*errors, errors.mean()]).tolist())
