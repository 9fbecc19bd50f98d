"""The virtual array: a far echo's phase depends only on the sum of the tx and rx positions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.arrays import RadarArray
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import HALF_VIEW_DEG, Aperture

MIN_FILL = 0.75  # with more holes than this, side lobes rival the main lobe
# Any wider, and a grating lobe of an echo in view falls in view too.
MAX_PITCH_WAVELENGTHS = 0.5 / np.sin(np.radians(HALF_VIEW_DEG))


class NoAnglesError(ValueError):
    """The pairs give range alone. The text says why."""


@dataclass(frozen=True, kw_only=True)
class VirtualGrid:
    """The uniform grid that an array's pairs fill, and each pair's cell in it."""

    aperture: Aperture
    column: NDArray[np.int64]
    row: NDArray[np.int64]

    @property
    def weights(self) -> NDArray[np.float64]:
        """Each pair's share: every filled cell counts the same, and the shares sum to one."""
        cells = self.row * self.aperture.columns + self.column
        sharing = np.bincount(cells)
        weights: NDArray[np.float64] = 1 / (sharing[cells] * np.count_nonzero(sharing))
        return weights


def virtual_grid(array: RadarArray, settings: ImagingSettings) -> VirtualGrid:
    """The grid of the array as it is mounted, whatever the order of its pairs."""
    x_m, y_m = array.pair_positions_m.sum(axis=1).T
    turned = ((-x_m if settings.mirror else x_m) + 1j * y_m) * 1j ** (settings.mount_deg // 90)
    column, pitch_x = _cells(turned.real, array.band.wavelength_m)
    row, pitch_y = _cells(turned.imag, array.band.wavelength_m)
    columns, rows = int(column.max()) + 1, int(row.max()) + 1
    if len(set(zip(column, row, strict=True))) < MIN_FILL * columns * rows:
        raise NoAnglesError("the pairs leave too many holes in their grid")
    aperture = Aperture(
        method="fft", columns=columns, rows=rows, pitch_wavelengths=(pitch_x, pitch_y)
    )
    return VirtualGrid(aperture=aperture, column=column, row=row)


def _cells(
    positions_m: NDArray[np.float64], wavelength_m: float
) -> tuple[NDArray[np.int64], float]:
    """Each position's index along one axis, and the pitch in wavelengths."""
    offsets = (positions_m - positions_m.min()) / wavelength_m
    gaps = np.diff(np.sort(offsets))
    gaps = gaps[gaps > 0.02]
    if not gaps.size:
        raise NoAnglesError("the pairs do not spread in both directions")
    cells = np.rint(offsets / gaps.min()).astype(np.int64)
    pitch = float(offsets.max() / cells.max())
    if np.abs(offsets - cells * pitch).max() > 0.02:
        raise NoAnglesError("the pairs do not lie on a uniform grid")
    if pitch > MAX_PITCH_WAVELENGTHS:
        raise NoAnglesError("the pairs lie so far apart that angles are ambiguous")
    return cells, pitch
