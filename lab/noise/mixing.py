"""Training pairs: simulated people, and the same people in a model's noise. Powers add.

A picture's SNR is its mean signal power over the site's noise floor, the median idle level.
"""

from typing import NamedTuple

import numpy as np

from clearecho.lab.data.pairs import Pairs, batches
from clearecho.lab.noise.idle import LEAST_SNR_DB, Idle
from clearecho.lab.noise.models import NoiseModel
from clearecho.lab.noise.people import People
from clearecho.lab.noise.site import Frames, power_of
from clearecho.stream.messages import Floats

# A model that has met only one SNR erases or mangles people at any other. So some pairs span
# this range, whatever the site's SNR is. A frontal image is linear, and fills with its person.
WIDE_SNR_DB = {
    "doppler": (LEAST_SNR_DB, 35.0),
    "range": (LEAST_SNR_DB, 35.0),
    "image": (-8.0, 35.0),
}
MATCHED_SHARE, MATCHED_SIGMA_DB = 0.6, 5.0
EMPTY_SHARE = 0.2
STARTING_SHARE = 0.02  # a live signature starts blank, and fills from the right


class Mixer(NamedTuple):
    idle: Idle
    people: People
    noise: NoiseModel

    def pairs(self, snr_db: Floats, rng: np.random.Generator) -> tuple[Pairs, Frames]:
        """A pair for each SNR, with nobody in it for −∞. Also the activity in each."""
        site = self.idle.site
        view = site.view
        clean, labels = self.people.pictures(len(snr_db), view.shape[1], rng)
        noisy = np.empty_like(clean)
        for rows in batches(clean):
            signal = at_level(clean[rows], self.idle.floor_db + snr_db[rows])
            total = signal + self.idle.power(self.noise(len(signal), rng))
            clean[rows], noisy[rows] = site.shown(signal, total), site.shown(total, total)
        return Pairs(clean=clean, noisy=noisy, aperture=view.aperture, signature=view.axes), labels

    def lessons(
        self, count: int, usual_snr_db: float | None, rng: np.random.Generator, only: bool = False
    ) -> Pairs:
        """All that a live model will meet: mostly the usual SNR, if known, but also any other.

        With `only`, as in the paper, every picture shows someone at just that SNR.
        """
        if only:
            return self.pairs(np.full(count, usual_snr_db, np.float32), rng)[0]
        view = self.idle.site.view
        snr_db = rng.uniform(*WIDE_SNR_DB[view.kind], count).astype(np.float32)
        if usual_snr_db is not None:
            matched = rng.random(count) < MATCHED_SHARE
            snr_db[matched] = rng.normal(usual_snr_db, MATCHED_SIGMA_DB, matched.sum())
        snr_db[rng.random(count) < EMPTY_SHARE] = -np.inf
        pairs, _ = self.pairs(snr_db, rng)
        for k in np.flatnonzero(rng.random(count) < STARTING_SHARE * (view.span > 1)):
            blank = rng.integers(1, view.span)
            pairs.clean[k, :, :blank] = pairs.noisy[k, :, :blank] = 0
        return pairs


def at_level(power: Floats, level_db: Floats) -> Floats:
    """Each picture, scaled to its own mean power."""
    shares = power / power.mean(axis=(1, 2), keepdims=True).clip(1e-30)
    return np.asarray(shares * power_of(level_db)[:, None, None], np.float32)
