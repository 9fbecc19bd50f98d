"""Made-up frames whose every pixel is known, for checking what a display makes of them."""

import time

import numpy as np
from msgspec.structs import replace

from clearecho.stream.messages import ANGLES_DEG, Aperture, Denoised, Stamper

_STAMPER = Stamper("test", "simulated")


def _blob(elevation_deg, azimuth_deg):
    apart_deg = np.hypot(ANGLES_DEG[:, None] - elevation_deg, ANGLES_DEG - azimuth_deg)
    return np.exp(-((apart_deg / 9) ** 2)).astype(np.float32)


def spot(source, *, age_s=-600, time_s=0.0, **changes):
    """An echo at 2 m: low right in the image, and high left in the denoised one.

    By default it is dated ahead, so that it stays fresh however slow the machine is.
    """
    header = replace(
        _STAMPER.stamp(time_s),
        source=source,
        origin="simulated" if source == "simulated" else "live",
        monotonic_ns=time.monotonic_ns() - round(1e9 * age_s),
        timed=False,
    )
    frame = Denoised(
        header=header,
        first_range_m=0.0,
        range_step_m=0.05,
        range_profile=np.float32(1e-4 + 1e-2 * np.exp(-((np.arange(81) - 40) ** 2) / 8)),
        aperture=Aperture(method="vendor"),
        image=_blob(-15, 30),
        denoised=_blob(21, -24),
        peak_range_m=np.full((31, 31), 2.0, np.float32),
    )
    return replace(frame, **changes)
