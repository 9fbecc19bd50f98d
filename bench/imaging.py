"""Tones → image on the Walabot's 40×137 tones, against scipy's FFT and against BLAS.

The peers only form the peak image. Ours also focuses, finds each pixel's range and scales.
"""

from collections.abc import Callable

import numpy as np
import scipy.fft

from bench.timing import hot, show, verdict
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream.arrays import WALABOT
from clearecho.stream.imaging.beamforming import Beamformer
from clearecho.stream.imaging.grid import virtual_grid
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.ranging import RangeTransform
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import ANGLES_DEG, Raw, Stamper

SETTINGS = ImagingSettings()
GRID = virtual_grid(WALABOT, SETTINGS)
TONES = Simulator(SCENES["tour"], WALABOT).sweep(3.0).tones
BINS = len(RangeTransform(WALABOT, SETTINGS).range_m)
WINDOW = np.blackman(139)[1:-1].astype(np.float32)


def kernels() -> Callable[[], object]:
    ranging = RangeTransform(WALABOT, SETTINGS)
    beamformer = Beamformer(WALABOT, GRID, ranging.range_m)
    return lambda: beamformer(ranging(TONES), 0.0)


def as_cube(tones: np.ndarray) -> np.ndarray:
    cube = np.zeros((8, 5, 137), np.complex64)
    cube[GRID.row, GRID.column] = tones
    return cube


def padded_fftn(cube: np.ndarray) -> np.ndarray:
    # The least padding that gives 31 angles within ±45°: 46, rounded up to a fast size.
    full = scipy.fft.fftn(cube * WINDOW, (48, 48, 256))
    view = np.r_[-15:16]
    return np.abs(full[view][:, view, :BINS]).max(axis=2)


def blas_forms(cube: np.ndarray) -> dict[str, Callable[[], np.ndarray]]:
    """Each images whatever `cube` holds when it is called."""
    sines = np.sin(np.radians(ANGLES_DEG)) * GRID.aperture.pitch_wavelengths[0]
    y, x = (np.exp(-2j * np.pi * np.outer(sines, range(n))).astype(np.complex64) for n in (8, 5))
    dft = np.exp(2j * np.pi * np.outer(range(137), range(BINS)) / 256) * WINDOW[:, None]
    dft = dft.astype(np.complex64)
    x_real = np.block([[x.real, -x.imag], [x.imag, x.real]])

    def by_fft() -> np.ndarray:
        return scipy.fft.ifft(cube * WINDOW, 256, norm="forward")[..., :BINS]

    def by_product() -> np.ndarray:
        return (cube.reshape(40, -1) @ dft).reshape(8, 5, BINS)

    def complex_products(echoes: np.ndarray) -> np.ndarray:
        rows = echoes.transpose(1, 2, 0).reshape(-1, 8) @ y.T
        beams = rows.reshape(5, -1).T @ x.T
        return np.abs(beams).reshape(BINS, 31, 31).max(axis=0)

    def real_products(echoes: np.ndarray) -> np.ndarray:
        rows = (echoes.transpose(1, 2, 0).reshape(-1, 8) @ y.T).reshape(5, -1)
        beams = np.concatenate((rows.real, rows.imag)).T @ x_real.T.reshape(10, 2, 31).swapaxes(
            0, 1
        )
        np.square(beams, out=beams)
        beams[0] += beams[1]
        return np.sqrt(beams[0].reshape(BINS, 31, 31).max(axis=0))

    forms = {
        "range FFT, complex BLAS": lambda: complex_products(by_fft()),
        "range FFT, real BLAS": lambda: real_products(by_fft()),
        "all complex BLAS": lambda: complex_products(by_product()),
        "all BLAS, real at the end": lambda: real_products(by_product()),
    }
    first, *others = (form() for form in forms.values())
    assert all(np.allclose(other, first, atol=1e-4 * first.max()) for other in others)
    return forms


def run() -> None:
    cube = as_cube(TONES)
    forms = {"fftn": lambda: padded_fftn(cube)} | blas_forms(cube)
    imager, stamper = Imager(SETTINGS), Stamper("bench", "simulated")
    imager.process(Raw(header=stamper.stamp(0.0), array=WALABOT, tones=TONES))
    raw = Raw(header=stamper.stamp(1.0), array=WALABOT, tones=TONES)
    whole = "Imager.process, with background removal"
    times = hot(forms | {"clearecho": kernels(), whole: lambda: imager.process(raw)})
    show(times)
    best_blas = min(times[name] for name in forms if name != "fftn")
    verdict("times as fast as fftn", times["fftn"] / times["clearecho"], at_least=50)
    verdict("times as fast as the best BLAS form", best_blas / times["clearecho"], at_least=4)
