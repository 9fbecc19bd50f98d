"""The image of the simulated people alone, in closed form: no noise, no ghosts and no numba."""

import numpy as np

from clearecho.stream.arrays import LIGHT_M_PER_S
from clearecho.stream.messages import ANGLES_DEG, Floats, Image, Truth

_SINES = np.sin(np.radians(ANGLES_DEG))
BLACKMAN_SPREAD = 0.17  # the imager's taper is nearly a Gaussian, with this share of the band as σ


def clean_image(truth: Truth, frame: Image) -> tuple[Floats, Floats] | None:
    """What `frame.image` and `frame.peak_range_m` would be with only the truth in the room.

    Each scatterer adds its pulse in range times the array's beam in each angle.
    """
    array, aperture = truth.array, frame.aperture
    if array is None or aperture is None or frame.image is None or not aperture.columns:
        return None
    points_m = truth.scatterers_m.astype(np.float64)
    paths_m = array.paths_m(points_m).mean(axis=0)
    band_hz = array.band.count * array.band.step_hz
    pulse_m = LIGHT_M_PER_S / (4 * np.pi * BLACKMAN_SPREAD * band_hz)
    offsets = (frame.range_m[:, None] - paths_m / 2) / pulse_m
    near_m, far_m = frame.header.controls.gate_m or (0, np.inf)
    lit = (np.abs(offsets) < 2).any(axis=1) & (frame.range_m >= near_m) & (frame.range_m < far_m)
    if not lit.any():
        return np.zeros_like(frame.image), np.zeros_like(frame.image)

    phases = np.exp(-2j * np.pi * paths_m / array.band.wavelength_m)
    pulses = np.exp(-(offsets[lit] ** 2) / 2) * truth.amplitudes * phases
    x, y, _ = points_m.T / np.maximum(np.linalg.norm(points_m, axis=1), 1e-3)
    across = _beam(x, aperture.columns, aperture.pitch_wavelengths[0])
    up = _beam(y, aperture.rows, aperture.pitch_wavelengths[1])
    cube = np.abs((pulses.astype(np.complex64)[:, None, :] * up.T) @ across)
    image = cube.max(axis=0)
    # A frame that peaks below 1 is scaled by its noise floor, and then so is this.
    floor = frame.scale if frame.image.max() < 0.999 else 0.0
    image /= max(image.max(), floor, 1e-15)
    return image, frame.range_m[lit][cube.argmax(axis=0)].astype(np.float32)


def _beam(sines: np.typing.ArrayLike, elements: int, pitch_wavelengths: float) -> Floats:
    """A uniform line's response, (scatterers, angles): sin(Nx) / (N sin x)."""
    turns = pitch_wavelengths * np.subtract.outer(sines, _SINES)
    beam: Floats = (np.sinc(elements * turns) / np.sinc(turns)).astype(np.float32)
    return beam
