"""Takes the room's static echoes out of every frame, and leaves the people in.

A plain running mean would absorb someone who stands still. So each range bin keeps two means
over its pairs: `recent`, of the last second or two, and `static`, the background. What stands
between them is either a person or a change in the room, and people breathe:

- While that standing echo trembles, `static` holds its shape. It only follows a slow change
  of gain and phase, which is what drift looks like.
- Once it has been dead still for some seconds, `static` takes it in.
- Where something moved while the background was first learned, that background holds a person
  and is not worth keeping. There `static` is a plain running mean until the bin falls still.
"""

import math

import numpy as np
from numba import float64
from numpy.typing import NDArray

from clearecho.stream.imaging.jitter import steady
from clearecho.stream.imaging.ranging import IM, RE
from clearecho.stream.lanes import (
    LANES,
    aligned_zeros,
    array_of,
    kernel,
    load,
    repeat,
    store,
    total,
)
from clearecho.stream.messages import Floats

LEARN_S = 0.9
RECENT_S = 1.5  # time constants: of the recent mean,
ABSORB_S = 1.5  # of taking in a dead echo,
COUPLING_S = 30.0  # of the coupling, which must be steadier than what it steadies,
LIFE_S = 4.0  # and of the share of time in which an echo trembles
ALIVE = 0.2  # the share above which it is someone
MAX_DRIFT_PER_S = 0.002  # 12% or 7° a minute
MAX_STEP_S = 1.0  # a gap in the frames is no evidence of stillness
# A tremble must exceed the sum of these three, as powers:
OVER_NOISE = 4.0
OF_STANDING = 0.02**2  # a breath of 0.1 mm at 7 GHz
OF_STATIC = 0.005**2  # what drift does within RECENT_S
NOISE_QUANTILE = 0.1  # people and ghosts may fill most range bins, but not the quietest


class Background:
    """Learns from the first frames, or starts from the echoes of an `empty_room`."""

    def __init__(self, shape: tuple[int, ...], pairs: int, empty_room: Floats | None) -> None:
        self.static, self._recent = aligned_zeros(*shape), aligned_zeros(*shape)
        self._life, self._suspect = np.zeros(shape[0]), np.zeros(shape[0], np.bool_)
        self._pairs = pairs
        self._last_s = math.inf
        self.learning = empty_room is None
        self._learn_until_s = math.inf
        self._learned = 0
        self._unrest = np.zeros(shape[0] - 1)  # how much each bin has varied while learning
        if empty_room is not None:
            self.static[:] = self._recent[:] = empty_room

    def remove(self, echoes: Floats, time_s: float) -> tuple[Floats, float]:
        """Subtract the background from `echoes`, in place.

        Returns the range profile (rms over pairs) and the noise power in one pair's echo.
        """
        step_s = min(max(time_s - self._last_s, 0.0), MAX_STEP_S)
        self._last_s = time_s
        if self.learning and self._learn(echoes, time_s):
            step_s = 0.0
        profile = np.empty(len(echoes) - 1, np.float32)
        state = self.static, self._recent, self._life, self._suspect
        noise_power = _remove(echoes, *state, self._pairs, step_s, profile)
        if self.learning:
            self._unrest += profile**2
        return profile, noise_power

    def state(self) -> tuple[Floats, Floats]:
        """A snapshot's `echoes` and `signs_of_life`."""
        return np.array([self.static, self._recent]), np.array(
            [self._life, self._suspect], np.float32
        )

    def restore(self, echoes: Floats, signs_of_life: Floats, time_s: float) -> None:
        self.static[:], self._recent[:] = echoes
        self._life[:], self._suspect[:] = signs_of_life
        self.learning, self._last_s = False, time_s

    def _learn(self, echoes: Floats, time_s: float) -> bool:
        """Add a frame to the first mean. Once the time for that is over, say so instead."""
        self._learn_until_s = min(self._learn_until_s, time_s + LEARN_S)
        self.learning = time_s < self._learn_until_s
        if self.learning:
            self._learned += 1
            self.static += (echoes - self.static) / self._learned
            self._recent[:] = self.static
        elif self._learned > 1:
            spread = 1 / math.sqrt(self._pairs * (self._learned - 1))  # of noise alone
            self._suspect[:-1] = self._unrest > np.median(self._unrest) * (1 + 5 * spread)
            self._life[self._suspect] = 1
        return self.learning


@kernel(inline=True)
def _subtract(echoes: Floats, static: Floats, pairs: int, profile: Floats) -> float:
    for bin in range(len(echoes)):
        for part in (RE, IM):
            for first in range(0, echoes.shape[2], LANES):
                at = (bin, part, first)
                store(echoes, at, load(echoes, at) - load(static, at))
    steady(echoes, static)
    for bin in range(len(profile)):
        power = repeat(0)
        for first in range(0, echoes.shape[2], LANES):
            re, im = load(echoes, (bin, RE, first)), load(echoes, (bin, IM, first))
            power += re * re + im * im
        profile[bin] = math.sqrt(total(power) / pairs)
    # The bin's rank among the others, counted outright: quicker than sorting so few.
    wanted, quiet = int(NOISE_QUANTILE * len(profile)), np.float32(0)
    for level in profile:
        below = 0
        for other in range(len(profile)):
            below += profile[other] < level
        if below <= wanted:
            quiet = max(quiet, level)
    # That quantile of a mean of `pairs` noise powers lies this far under their expectation
    # (Wilson and Hilferty's approximation; the normal's 10% point is −1.28).
    return float(quiet) ** 2 / (1 - 1 / (9 * pairs) - 1.28 / math.sqrt(9 * pairs)) ** 3


@kernel(
    (
        array_of(np.float32, 3),
        array_of(np.float32, 3),
        array_of(np.float32, 3),
        array_of(np.float64, 1),
        array_of(np.bool_, 1),
        float64,
        float64,
        array_of(np.float32, 1),
    )
)
def _remove(
    echoes: Floats,
    static: Floats,
    recent: Floats,
    life: NDArray[np.float64],
    suspect: NDArray[np.bool_],
    pairs: int,
    step_s: float,
    profile: Floats,
) -> float:
    noise_power = _subtract(echoes, static, pairs, profile)
    to_recent = 1 - math.exp(-step_s / RECENT_S)
    to_absorb = 1 - math.exp(-step_s / ABSORB_S)
    to_life = 1 - math.exp(-step_s / LIFE_S)

    for bin in range(len(echoes)):
        # b is the static echo, d what stands on top of it, and m this frame's motion about both.
        bb = dd = md_re = md_im = db_re = db_im = repeat(0)
        for first in range(0, echoes.shape[2], LANES):
            re, im = (bin, RE, first), (bin, IM, first)
            b_re, b_im = load(static, re), load(static, im)
            d_re, d_im = load(recent, re) - b_re, load(recent, im) - b_im
            m_re, m_im = load(echoes, re) - d_re, load(echoes, im) - d_im
            bb += b_re * b_re + b_im * b_im
            dd += d_re * d_re + d_im * d_im
            md_re += m_re * d_re + m_im * d_im
            md_im += m_im * d_re - m_re * d_im
            db_re += d_re * b_re + d_im * b_im
            db_im += d_im * b_re - d_re * b_im
            store(recent, re, load(recent, re) + m_re * to_recent)
            store(recent, im, load(recent, im) + m_im * to_recent)
        static_power, standing_power = total(bb) + 1e-60, total(dd) + 1e-60

        # Only motion along the standing echo counts, not that of others at the same range.
        tremble = (total(md_re) ** 2 + total(md_im) ** 2) / standing_power
        trembles = tremble > (
            OVER_NOISE * noise_power + OF_STANDING * standing_power + OF_STATIC * static_power
        )
        life[bin] += (trembles - life[bin]) * to_life
        gain_re, gain_im = total(db_re) / static_power, total(db_im) / static_power
        suspect[bin] &= life[bin] > ALIVE

        absorb = drift = 0.0
        if bin == len(profile):
            absorb = step_s / COUPLING_S
        elif suspect[bin] or not (trembles or life[bin] > ALIVE):
            absorb = to_absorb
        else:
            gain = math.sqrt(gain_re**2 + gain_im**2) + 1e-60
            drift = min(to_absorb, MAX_DRIFT_PER_S * step_s / gain)
        gain_re, gain_im = gain_re * drift, gain_im * drift
        for first in range(0, echoes.shape[2], LANES):
            re, im = (bin, RE, first), (bin, IM, first)
            b_re, b_im = load(static, re), load(static, im)
            change_re = (load(recent, re) - b_re) * absorb + b_re * gain_re - b_im * gain_im
            change_im = (load(recent, im) - b_im) * absorb + b_re * gain_im + b_im * gain_re
            store(static, re, b_re + change_re)
            store(static, im, b_im + change_im)
    return noise_power
