import numpy as np
import pytest

from clearecho.hw.sim.clean import clean_image
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream.arrays import ARRAYS
from clearecho.stream.imaging.imager import ToneImager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import Raw, Stamper


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_the_closed_form_is_what_the_imager_makes_of_the_people_alone(array):
    simulator = Simulator(SCENES["two"]._replace(clutter_db=None, drift=0, noise_rms=1e-7), array)
    imager = ToneImager(array, ImagingSettings(), simulator.sweep(0).tones)
    header, errors, slips_m = Stamper("test", "simulated").stamp(0.0), [], []
    for time_s in np.arange(1, 9, 0.25):
        sweep = simulator.sweep(time_s)
        frame = imager.process(Raw(header=header, array=array, tones=sweep.tones))
        image, range_m = clean_image(sweep.truth(header, array), frame)
        errors.append(np.sqrt(np.mean((image - frame.image) ** 2)))
        slips_m.extend(np.abs(range_m - frame.peak_range_m)[image > 0.7])
    assert np.mean(errors) < 0.02
    assert np.quantile(slips_m, 0.8) < 0.05  # where two people are as bright, either may win
    assert not clean_image(simulator.sweep(0).truth(header, array), frame)[0].any()
