"""A site's idle periods, and what they say about its noise and its SNR."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from clearecho.lab.noise.settings import Span
from clearecho.lab.noise.site import Frames, Mask, Site, power_of
from clearecho.stream.errors import UserError
from clearecho.stream.messages import DARK, Floats

MIN_IDLE_FRAMES = 500
DEPTH_DB = 20.0  # below the floor nothing counts, or a notch at zero Doppler would swamp all else
SAMPLE = 4000  # frames or patches, for a statistic
SMOOTH_FRAMES, SMOOTH_ROWS = 9, 3
QUIET = 0.2  # a row is taken to be quiet for at least this share of the time
EXCESS_SIGMAS, EXCESS_DB = 6.0, (3.0, 8.0)
MIN_BUSY_FRAMES = 50  # to estimate an SNR from
LEAST_SNR_DB = -15.0


@dataclass(frozen=True)
class Idle:
    """The frames of a site that hold only noise."""

    site: Site
    mask: Mask

    @classmethod
    def of(cls, site: Site, spans: Sequence[Span] | None) -> "Idle":
        """Those within the spans, or with none given those that look quiet."""
        if spans is None:
            mask = _quiet(site) if site.view.axes else _dark(site)
            remedy = "Record the idle room for longer. If it was idle throughout, add --idle all."
        else:
            mask = np.any([(a <= site.time_s) & (site.time_s <= b) for a, b in spans], axis=0)
            remedy = f"The recording ends at {site.time_s.max():.1f} s. Give more idle time."
        idle = cls(site, mask)
        if (count := idle.frames) < MIN_IDLE_FRAMES:
            raise UserError(
                f"There is too little idle time: {count * site.frame_s:.1f} s ({count} frames), "
                f"and it takes {MIN_IDLE_FRAMES * site.frame_s:.1f} s ({MIN_IDLE_FRAMES}). {remedy}"
            )
        if not idle.patches(SAMPLE // 10).std(axis=0).any():
            raise UserError("The idle frames are all the same, so there is no noise to learn.")
        return idle

    @cached_property
    def starts(self) -> Frames:
        return self.site.starts(self.mask)

    @property
    def frames(self) -> int:
        """How many lie in spells that are long enough for a picture."""
        span = self.site.view.span
        return int(np.diff(self.starts, prepend=-span).clip(max=span).sum())

    @cached_property
    def floor_db(self) -> float:
        """The median level. A mean would be that of the one loudest line of interference."""
        return float(np.median(self.site.levels_db[_spread(np.flatnonzero(self.mask))]))

    def patches(self, count: int, rng: np.random.Generator | None = None) -> Floats:
        """Idle pictures in decibels: drawn at random, or else at most `count` evenly spaced."""
        starts = rng.choice(self.starts, count) if rng else _spread(self.starts, count)
        return self.site.patches(starts).clip(self.floor_db - DEPTH_DB)

    def power(self, patches_db: Floats) -> Floats:
        """Of any model's noise. A notch is the transform's doing, so it is made empty again."""
        return power_of(patches_db) * self._outside_notches

    @cached_property
    def _outside_notches(self) -> Mask:
        usual_db = np.median(self.patches(SAMPLE // 10), self.site.view.alike, keepdims=True)
        return np.asarray(usual_db > self.floor_db - DEPTH_DB + 0.01)

    def split(self, share: float) -> tuple["Idle", "Idle"]:
        """The earlier idle time and the last `share` of it, which have no frame in common."""
        later = np.arange(len(self.mask)) >= self.starts[int((1 - share) * len(self.starts))]
        return replace(self, mask=self.mask & ~later), replace(self, mask=self.mask & later)

    def snr_db(self, patches_db: Floats) -> Floats:
        """For each patch: its mean power above the idle room's, over the floor."""
        excess = power_of(patches_db - self.floor_db).mean(axis=2)
        usual = power_of(self.patches(SAMPLE) - self.floor_db).mean(axis=(0, 2))
        # The flicker of a strong line of interference is no signal, so such rows are left out.
        excess = (excess - usual)[:, usual <= max(100, np.median(usual))].sum(axis=1) / len(usual)
        return np.asarray(10 * np.log10(excess.clip(10 ** (LEAST_SNR_DB / 10))), np.float32)

    def usual_snr_db(self) -> float | None:
        """That of the median busy picture, if anyone was recorded."""
        busy = self.site.starts(~self.mask)
        if len(busy) < MIN_BUSY_FRAMES:
            return None
        snr_db = self.snr_db(self.site.patches(_spread(busy)))
        seen = snr_db[snr_db > LEAST_SNR_DB + 1]
        return float(np.median(seen)) if len(seen) > len(snr_db) / 2 else None


def _spread(frames: Frames, count: int = SAMPLE) -> Frames:
    return frames[:: math.ceil(len(frames) / count)]


def _dark(site: Site) -> Mask:
    """A still person is as steady as a fan, so in frontal images only darkness proves idleness."""
    lit = site.levels_db.max(axis=(1, 2)) > site.least_peak_db + 20 * math.log10(DARK)
    return _far_from(ndimage.median_filter(lit, SMOOTH_FRAMES))


def _quiet(site: Site) -> Mask:
    """Where no row stands clearly over its own quiet level. A brief flash counts as noise."""
    floor_db = np.median(site.levels_db[_spread(np.arange(len(site.time_s)))])
    levels = ndimage.uniform_filter1d(site.levels_db.clip(floor_db - DEPTH_DB), SMOOTH_ROWS, axis=1)
    levels = ndimage.median_filter(levels, (SMOOTH_FRAMES, 1))
    # People only add power, so the low quantiles show the noise's own spread.
    low, quiet = np.quantile(levels, (0.05, QUIET), axis=0)
    sigma_db = np.median(quiet - low) / 0.8
    limit_db = np.clip(EXCESS_SIGMAS * sigma_db, *EXCESS_DB)
    return _far_from((levels - quiet).max(axis=1) > limit_db)


def _far_from(busy: Mask) -> Mask:
    """A motion begins and ends faintly."""
    return np.asarray(~ndimage.maximum_filter1d(busy, SMOOTH_FRAMES))
