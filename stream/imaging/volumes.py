"""Frontal images from the vendor's 3D images, which come with their background removed."""

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.errors import UserError
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import ANGLES_DEG, Aperture, Image, Volume


class VolumeImager:
    """Takes the peak over range, and resamples from the vendor's angles to ours."""

    def __init__(self, first: Volume, settings: ImagingSettings) -> None:
        if settings.background:
            raise UserError("GetRawImage frames have no background left. Drop --background.")
        if settings.calibration:
            raise UserError("GetRawImage frames have no pairs left to correct. Drop --calibration.")
        arena, (thetas, phis, ranges) = first.arena, first.voxels.shape
        range_m, self._step_m = np.linspace(*arena.range_m, ranges, retstep=True)
        self._gate = (range_m >= settings.min_range_m) & (range_m <= settings.max_range_m)
        self._range_m = range_m[self._gate]
        if not self._gate.any():
            raise UserError(
                f"The arena ({range_m[0]:g}–{range_m[-1]:g} m) lies outside the range gate. "
                "Change --min-range and --max-range."
            )

        # Each pixel's direction on the board's own axes: x = sin θ, y = cos θ sin φ.
        sines = np.sin(np.radians(ANGLES_DEG))
        direction = (sines + 1j * sines[:, None]) / 1j ** (settings.mount_deg // 90)
        theta = np.arcsin(-direction.real if settings.mirror else direction.real)
        phi = np.arcsin(np.clip(direction.imag / np.cos(theta), -1, 1))
        self._theta = _interpolation(theta, arena.theta_deg, thetas)
        self._phi = _interpolation(phi, arena.phi_deg, phis)
        self._nearest = self._theta.argmax(axis=-1), self._phi.argmax(axis=-1)

    def process(self, volume: Volume) -> Image:
        voxels = volume.voxels[..., self._gate]
        profile = voxels.max(axis=(0, 1)).astype(np.float32)
        if gate_m := volume.header.controls.gate_m:
            voxels = voxels * ((self._range_m >= gate_m[0]) & (self._range_m <= gate_m[1]))
        image = (self._theta @ voxels.max(axis=-1) * self._phi).sum(axis=-1)
        # The vendor scales each frame to 255, so a dimmer peak lies outside the gate or view.
        scale = max(float(image.max()), 128.0)
        return Image(
            header=volume.header,
            first_range_m=float(self._range_m[0]),
            range_step_m=float(self._step_m),
            range_profile=profile,
            aperture=Aperture(method="vendor"),
            scale=scale,
            image=(image / scale).astype(np.float32),
            peak_range_m=self._range_m[voxels.argmax(axis=-1)[self._nearest]].astype(np.float32),
        )


def _interpolation(
    angles: NDArray[np.float64], span_deg: tuple[float, float], count: int
) -> NDArray[np.float64]:
    """The linear weights of `count` samples over `span_deg` at each angle, fading outside it."""
    places = (np.degrees(angles) - span_deg[0]) / (span_deg[1] - span_deg[0]) * (count - 1)
    weights: NDArray[np.float64] = np.maximum(0, 1 - np.abs(places[..., None] - np.arange(count)))
    return weights
