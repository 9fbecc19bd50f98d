"""A calibration from the echo of one reflector, first straight ahead and then to the side.

Every input is a stack of frames, (frames, pairs, tones). Taking away the empty room leaves the
reflector alone. Straight ahead, each pair's echo then differs from the ideal one by just that
pair's gain, phase and delay, and the delay that all pairs share is time zero.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from clearecho.hw.sim.echoes import point_at
from clearecho.stream.arrays import LIGHT_M_PER_S, RadarArray
from clearecho.stream.calibration import MIN_GAIN, Calibration, PairResponse
from clearecho.stream.errors import UserError
from clearecho.stream.messages import HALF_VIEW_DEG, Tones

NEAR_M = 0.35  # nearer echoes are lost in the drift of the direct coupling
MAX_MISPLACED_M = 0.1  # any further from where it should be, and time zero is not the cause
MAX_DELAY_S = 0.5e-9  # of one pair, beyond time zero
MIN_SNR_DB = 20.0  # which fixes a phase to about 4°
MIN_ALONE = 0.7  # the reflector's share of the change from the empty room
MIN_STEADY = 0.9  # the share of its power that stays the same from frame to frame
MIN_LIVE_PAIRS = 0.75
MIN_FOCUS = 0.7  # the share of the second echo's power that the calibrated array gathers
MAX_MISPLACED_DEG = 6.0

Complex = NDArray[np.complex128]


class PoorFitError(UserError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The calibration is refused, and nothing was saved: {reason}")


class Echo(NamedTuple):
    """The strongest change from the empty room."""

    tones: Complex  # (pairs, tones), windowed
    delay_s: float
    noise_power: float  # of one pair, as `_heights` gives it


def _heights(array: RadarArray, tones: Complex, delays_s: NDArray[np.float64]) -> Complex:
    """The complex height at each delay: (..., pairs, delays)."""
    heights: Complex = tones @ np.exp(2j * np.pi * np.outer(array.band.tones_hz, delays_s))
    return heights


def _range_m(array: RadarArray, delay_s: float) -> float:
    return (delay_s - array.time_zero_s) * LIGHT_M_PER_S / 2


def find_echo(
    array: RadarArray, empty: Tones, frames: Tones, place: str, correction: Tones | float = 1.0
) -> Echo:
    """The reflector's echo, if it is strong, alone and steady."""
    band = array.band
    weights = np.blackman(band.count) * correction
    room, seen = (stack.mean(axis=0, dtype=np.complex128) for stack in (empty, frames))
    tones = (seen - room) * weights
    cell_s = 1 / (band.step_hz * band.count)
    near_s = 2 * NEAR_M / LIGHT_M_PER_S
    delays_s = array.time_zero_s + np.arange(near_s, 1 / band.step_hz - near_s, cell_s / 4)
    power = (np.abs(_heights(array, tones, delays_s)) ** 2).mean(axis=0)
    delay_s, noise_power = float(delays_s[power.argmax()]), float(np.median(power)) + 1e-60

    snr_db = 10 * math.log10(power.max() / noise_power + 1e-60)
    if snr_db < MIN_SNR_DB:
        raise PoorFitError(
            f"{place}, no echo stands {MIN_SNR_DB:g} dB above the noise. Use a larger metal "
            "reflector, face it to the sensor, and keep it away while the empty room is measured."
        )
    own = np.abs(delays_s - delay_s) < 3 * cell_s + MAX_DELAY_S
    excess = np.maximum(power - noise_power, 0)
    if excess[own].sum() < MIN_ALONE * excess.sum():
        other_s = delays_s[~own][power[~own].argmax()]
        raise PoorFitError(
            f"{place}, there are new echoes at both {_range_m(array, delay_s):.2f} m and "
            f"{_range_m(array, other_s):.2f} m. Move only the reflector, and stay out of view."
        )
    matched = np.conj(weights * np.exp(2j * np.pi * band.tones_hz * delay_s))  # as vecdot takes it
    each_frame = np.vecdot(matched.astype(np.complex64), frames) - np.vecdot(matched, room)
    if power.max() < MIN_STEADY * ((np.abs(each_frame) ** 2).mean() - len(frames) * noise_power):
        raise PoorFitError(f"{place}, the reflector moves. Put it on a stand; don't hold it.")
    return Echo(tones, delay_s, noise_power)


def _check_range(array: RadarArray, echo: Echo, range_m: float, place: str) -> None:
    if abs((found_m := _range_m(array, echo.delay_s)) - range_m) > MAX_MISPLACED_M:
        raise PoorFitError(
            f"{place}, the echo is at {found_m:.2f} m and should be at {range_m:.2f} m. "
            "Measure from the board to the reflector, and give that as --distance."
        )


def solve_pairs(array: RadarArray, empty: Tones, ahead: Tones, distance_m: float) -> Calibration:
    """Time zero and each pair's response, from a reflector on the boresight."""
    place, band = "straight ahead", array.band
    echo = find_echo(array, empty, ahead, place)
    _check_range(array, echo, distance_m, place)

    # Without the way there and back, what is left of each echo's delay is the unit's own.
    flight_s = array.paths_m(np.array([[0.0, 0.0, distance_m]])) / LIGHT_M_PER_S
    own = echo.tones * np.exp(2j * np.pi * band.tones_hz * flight_s)
    trials_s = echo.delay_s - flight_s.mean() + np.arange(-MAX_DELAY_S, MAX_DELAY_S, 1e-12)
    heights = _heights(array, own, trials_s)
    best = np.abs(heights).argmax(axis=1)
    peaks, delays_s = heights[np.arange(len(best)), best], trials_s[best]

    gains = np.abs(peaks) / np.quantile(np.abs(peaks), 0.5, method="higher")
    live = (gains >= MIN_GAIN) & (np.abs(peaks) ** 2 > 20 * echo.noise_power)
    if live.mean() < MIN_LIVE_PAIRS:
        raise PoorFitError(
            f"only {live.sum()} of {len(live)} pairs see the reflector. Run `clearecho doctor`."
        )
    time_zero_s = float(delays_s[live].mean())
    delays_s = delays_s - time_zero_s
    phases_rad = np.angle(peaks * np.exp(-2j * np.pi * band.centre_hz * delays_s))
    responses = np.column_stack((gains, phases_rad, delays_s)) * live[:, None]
    return Calibration(
        time_zero_s=time_zero_s,
        mirror=False,
        centre_hz=band.centre_hz,
        pairs=tuple(
            PairResponse(*pair, *response)
            for pair, response in zip(array.pairs, responses.tolist(), strict=True)
        ),
    )


def solve_mirror(
    array: RadarArray,
    calibration: Calibration,
    empty: Tones,
    aside: Tones,
    place_m: tuple[float, float],
) -> Calibration:
    """Which way x runs, from a reflector at (x, z). It also tests the calibration on new data."""
    place, correction = "to the side", calibration.correction(array)
    echo = find_echo(array, empty, aside, place, correction)
    _check_range(array, echo, math.hypot(*place_m), place)

    angles_deg = np.arange(-HALF_VIEW_DEG, HALF_VIEW_DEG + 0.5)
    azimuth_deg, elevation_deg = (grid.ravel() for grid in np.meshgrid(angles_deg, angles_deg))
    points_m = point_at(azimuth_deg, elevation_deg, np.array(_range_m(array, echo.delay_s)))
    steering = np.exp(2j * np.pi * array.paths_m(points_m) / array.band.wavelength_m)
    heights = _heights(array, echo.tones, np.array([echo.delay_s]))[:, 0]
    beams = np.abs(heights @ steering) ** 2
    focus = beams.max() / (np.count_nonzero(heights) * np.vdot(heights, heights).real)
    if focus < MIN_FOCUS:
        raise PoorFitError(
            f"{place}, the calibrated pairs agree to only {focus:.0%}. Keep the sensor still and "
            "plugged in throughout, and use one small reflector, away from walls."
        )
    found = azimuth_deg[beams.argmax()], elevation_deg[beams.argmax()]
    expected_deg = math.degrees(math.atan2(*place_m))
    if math.hypot(abs(found[0]) - abs(expected_deg), found[1]) > MAX_MISPLACED_DEG:
        raise PoorFitError(
            f"{place}, the echo is {abs(found[0]):.0f}° to the side and {found[1]:.0f}° up, and "
            f"should be {abs(expected_deg):.0f}° to the side and level. Stand the sensor USB end "
            "down, and measure --side again."
        )
    return replace(calibration, mirror=bool(found[0] * expected_deg < 0))
