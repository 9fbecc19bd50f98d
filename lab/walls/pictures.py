"""Echoes cut into the paper's pictures of 0.75 s, exactly as the live nodes would draw them."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clearecho.lab.walls.echoes import Echoes
from clearecho.lab.walls.people import Motion
from clearecho.lab.walls.solver import Problem
from clearecho.lab.walls.sources import Pulse
from clearecho.stream.arrays import Band
from clearecho.stream.messages import Floats, SignatureAxes, SignatureKind, Tones
from clearecho.stream.signatures.settings import PAPER, PAPER_RATE_HZ, PAPER_SWEEPS
from clearecho.stream.signatures.transforms import (
    RangeRows,
    as_image,
    doppler_axis_hz,
    doppler_power,
)

PICTURE_SWEEPS = PAPER.columns * PAPER_SWEEPS
LEAD_SWEEPS = PAPER.window - PAPER_SWEEPS  # that a picture's first window looks back
PICTURE_S = PICTURE_SWEEPS / PAPER_RATE_HZ
SHORTEST_S = (LEAD_SWEEPS + PICTURE_SWEEPS) / PAPER_RATE_HZ


@cache
def _range_rows(band: Band) -> RangeRows:
    return RangeRows(band, PAPER.gate_m, PAPER.rows)


class Radar(NamedTuple):
    """A signature at a carrier. One pulse serves both kinds: its middle tone is the narrow band."""

    kind: SignatureKind
    carrier_hz: float

    @property
    def source(self) -> Pulse:
        return Pulse(carrier_hz=self.carrier_hz)

    @property
    def band(self) -> Band:
        first_hz, second_hz, *_ = tones_hz = self.source.tones_hz.tolist()
        return Band(start_hz=first_hz, step_hz=second_hz - first_hz, count=len(tones_hz))

    @property
    def axes(self) -> SignatureAxes:
        rows = doppler_axis_hz(PAPER.rows, PAPER_RATE_HZ)
        if self.kind == "range":
            rows = _range_rows(self.band).range_m
        return SignatureAxes(
            kind=self.kind,
            first=float(rows[0]),
            step=float(rows[1] - rows[0]),
            column_s=PAPER_SWEEPS / PAPER_RATE_HZ,
            carrier_hz=self.carrier_hz,
        )

    def echoes(self, problem: Problem, motion: Motion) -> Echoes:
        """At just the times and tones that the motion's whole pictures need."""
        count = (round(motion.duration_s * PAPER_RATE_HZ) - LEAD_SWEEPS) // PICTURE_SWEEPS
        times_s = np.arange(LEAD_SWEEPS + count * PICTURE_SWEEPS, dtype=np.float64) / PAPER_RATE_HZ
        middle = self.band.count // 2
        tones = slice(middle, middle + 1)
        if self.kind == "range":
            times_s, tones = times_s[PAPER.window - 1 :: PAPER_SWEEPS], slice(None)
        return Echoes(problem, motion, times_s, tones)

    def cut(self, echo: Tones) -> Tones:
        """From (times, tones) to each picture's samples: (pictures, sweeps[, tones])."""
        if self.kind == "range":
            return echo.reshape(-1, PAPER.columns, echo.shape[1])
        return sliding_window_view(echo[:, 0], LEAD_SWEEPS + PICTURE_SWEEPS)[::PICTURE_SWEEPS]

    def images(self, samples: Tones) -> Floats:
        """From what `cut` gives to (pictures, rows, columns) in 0..1."""
        if self.kind == "range":
            power = _range_rows(self.band).power(samples)
        else:
            windows = sliding_window_view(samples, PAPER.window, axis=1)[:, ::PAPER_SWEEPS]
            power = doppler_power(windows, PAPER.rows)
        return as_image(power.swapaxes(1, 2), self.kind)
