"""The signature panels, on a stream that has no images."""

import numpy as np
import pytest

from clearecho.stream.bus.publisher import Publisher
from clearecho.stream.messages import Signature, SignatureAxes, Stamper


def test_a_spectrogram_shows_its_shift_and_its_unambiguous_speed(look):
    user, stamper = look(), Stamper("test", "simulated")
    image, denoised = np.zeros((2, 64, 15), np.float32)
    image[48], denoised[16] = 1, 1
    axes = SignatureAxes(kind="doppler", first=-5, step=10 / 64, column_s=0.1, carrier_hz=7.15e9)
    pictures = {"image": image, "denoised": denoised, "note": "model m"}
    frame = Signature(header=stamper.stamp(0), axes=axes, peak_db=0, span_db=50, **pictures)
    panel = user.panels["Doppler signature"]
    assert not panel.isVisible()
    with Publisher("doppler") as publisher:
        user.until(lambda: publisher.send(frame) or panel.isVisible())
    assert user.strip.startswith("SIMULATED") or "was SIMULATED" in user.strip
    assert [one for one in user.panels.values() if one.isVisible()] == [panel]
    assert panel.caption(frame) == "Unambiguous to ±0.1 m/s: fit for breathing, not for walking"
    for plot, shift_hz in zip(panel.plots, (2.5, -2.5), strict=True):
        column = user.sees(plot.canvas)[:, -3].sum(axis=1)
        middle = np.flatnonzero(column == column.max()).mean()
        assert middle == pytest.approx(plot.point(0, shift_hz).y(), abs=3)
