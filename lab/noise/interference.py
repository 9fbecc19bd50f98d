"""A simulated idle room with structured interference, for a study that is given no recording."""

import math

import numpy as np
from scipy.signal import lfilter

from clearecho.hw.sim.corner import complex_normal
from clearecho.lab.noise.idle import Idle
from clearecho.lab.noise.site import Site, View
from clearecho.stream.messages import SignatureAxes
from clearecho.stream.signatures.settings import PAPER, PAPER_RATE_HZ, PAPER_SWEEPS
from clearecho.stream.signatures.transforms import spectrogram

DURATION_S = 300
# Powers are relative to that of the thermal noise in one sweep.
HUM_HZ, HUM_POWER = (-100.0, 100.0), 0.5  # fluorescent lamps
FAN_HZ, FAN_WANDER_HZ, FAN_POWER = -170.0, 12.0, 0.6
BURSTS_PER_S, BURST_S, BURST_POWER = 0.8, (0.05, 0.2), 8.0  # a radio's packets fill every row


def interfered_room(seed: int = 0) -> Idle:
    """Thermal noise, mains hum, a wandering fan and bursts, through the paper's spectrogram."""
    rng, count = np.random.default_rng(seed), DURATION_S * PAPER_RATE_HZ
    time_s = np.arange(count) / PAPER_RATE_HZ

    def wander(over_s: float) -> np.ndarray:
        keep = math.exp(-1 / (over_s * PAPER_RATE_HZ))
        return np.asarray(lfilter([math.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=count)))

    power = np.ones(count)
    for start_s in rng.uniform(0, DURATION_S, round(BURSTS_PER_S * DURATION_S)):
        first, stop = np.searchsorted(time_s, (start_s, start_s + rng.uniform(*BURST_S)))
        power[first:stop] += BURST_POWER
    iq = np.sqrt(power) * complex_normal(rng, count)
    for hum_hz in HUM_HZ:
        iq += math.sqrt(HUM_POWER) * np.exp(0.3 * wander(2) + 2j * np.pi * hum_hz * time_s)
    fan_turns = np.cumsum(FAN_HZ + FAN_WANDER_HZ * wander(3)) / PAPER_RATE_HZ
    iq += math.sqrt(FAN_POWER) * np.exp(2j * np.pi * fan_turns)

    times_s, rows_hz, power_db = spectrogram(iq, PAPER_RATE_HZ, hop=PAPER_SWEEPS)
    axes = SignatureAxes(
        kind="doppler",
        first=float(rows_hz[0]),
        step=float(rows_hz[1] - rows_hz[0]),
        column_s=PAPER_SWEEPS / PAPER_RATE_HZ,
        carrier_hz=5e9,
    )
    site = Site(
        view=View(shape=(PAPER.rows, PAPER.columns), axes=axes, picture=PAPER),
        levels_db=np.ascontiguousarray(power_db.T),
        time_s=times_s,
        stretch=np.zeros(len(times_s), np.int64),
    )
    return Idle(site, np.ones(len(times_s), np.bool_))
