"""Labelled activities to classify: the site's own, or else simulated ones in its noise."""

import math
from typing import NamedTuple

import numpy as np

from clearecho.lab.noise.idle import Idle
from clearecho.lab.noise.mixing import at_level
from clearecho.lab.noise.people import CLIP_FRAMES, simulated_people
from clearecho.lab.noise.site import Frames, Mask, Site, power_of
from clearecho.stream.denoising.model import AnyModel
from clearecho.stream.messages import Floats
from clearecho.stream.signatures.pictures import denoised_db
from clearecho.stream.signatures.transforms import decibels

TEST_SHARE = 0.4  # of each activity's examples: the last
MIN_EXAMPLES = 5  # a rarer activity is left out
SIMULATED_EXAMPLES, SIMULATED_SNR_DB = 300, 10.0
SHOWN_DB = (-10.0, 40.0)  # of a noisy picture, about the floor


class Activities(NamedTuple):
    power: Floats  # (n, rows, columns), in the order of time
    labels: Frames
    snr_db: float  # of the median example
    recorded: bool  # if so, `power` holds the noise that they were recorded in

    @classmethod
    def of(cls, idle: Idle, rng: np.random.Generator) -> "Activities":
        site = idle.site
        if events := usable_events(site):
            names, starts = zip(*events, strict=True)
            levels_db = site.patches(np.array(starts), CLIP_FRAMES)
            labels = np.unique(names, return_inverse=True)[1]
            return cls(power_of(levels_db), labels, float(np.median(idle.snr_db(levels_db))), True)
        people = simulated_people(site, SIMULATED_EXAMPLES, rng)
        level_db = np.full(SIMULATED_EXAMPLES, idle.floor_db + SIMULATED_SNR_DB, np.float32)
        power = at_level(people.power[:SIMULATED_EXAMPLES], level_db)
        return cls(power, people.labels[:SIMULATED_EXAMPLES], SIMULATED_SNR_DB, False)

    def first(self, share: float) -> Mask:
        """The earliest `share` of each activity's examples."""
        same = self.labels[:, None] == np.unique(self.labels)
        place = (same.cumsum(axis=0) * same).sum(axis=1)
        return np.asarray(place <= np.maximum(np.rint(share * same.sum(axis=0)), 1)[self.labels])

    def levels_db(
        self, snr_db: float, known: Idle, unseen: Idle, rng: np.random.Generator
    ) -> Floats:
        """Turned down to that SNR, with real noise to keep the floor where it was.

        The test examples get noise that no model has seen.
        """
        gain = min(10 ** ((snr_db - self.snr_db) / 10), 1)
        noise, test = np.empty_like(self.power), ~self.first(1 - TEST_SHARE)
        width, columns = self.power.shape[2], known.site.view.shape[1]
        for rows, idle in ((~test, known), (test, unseen)):
            pieces = [idle.patches(rows.sum(), rng) for _ in range(math.ceil(width / columns))]
            noise[rows] = idle.power(np.concatenate(pieces, axis=2)[..., :width])
        return decibels(gain * self.power + (1 - gain * self.recorded) * noise)


def usable_events(site: Site) -> list[tuple[str, int]]:
    """The name and first frame of each labelled clip, if there are two activities to tell apart."""
    last = len(site.time_s) - CLIP_FRAMES
    events = [(name, min(max(at - CLIP_FRAMES // 2, 0), last)) for name, at in site.events]
    names, counts = np.unique([name for name, _ in events], return_counts=True)
    common = set(names[counts >= MIN_EXAMPLES].tolist())
    return [event for event in events if event[0] in common and len(common) > 1]


def as_pictures(levels_db: Floats, idle: Idle, model: AnyModel | None) -> Floats:
    """For the classifier. A model draws what it doubts faintly, so its output is not clipped."""
    site = idle.site
    if site.view.axes is None:
        images = site.shown(power_of(levels_db), power_of(levels_db))
        return model.denoise(images) if model else images
    levels_db = levels_db - np.float32(idle.floor_db)
    if model:
        return np.array([denoised_db(model, each, site.view.axes.kind) for each in levels_db])
    return levels_db.clip(*SHOWN_DB)
