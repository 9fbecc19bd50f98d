"""The simulated unit behind the stand-in library. Before each scan it reads `unit.json`:

scene, seed     the room (default: empty, 0)
reflector       [x, y, z] of a metal reflector
band            "us" for 3.3–10.3 GHz
flaws           the seed of random gains, phases and delays
mirror          x runs the other way
dead            the [tx, rx] of pairs that give nothing
noise_rms       in the band
hiss_rms        on every sample, so that the tones no longer hold the whole trace
wrapper_scale   the wrapper's GetSignal scales what the library gives
"""

import ctypes
import json
import time
from functools import cache
from itertools import combinations, permutations

import numpy as np
from msgspec.structs import replace

from clearecho.hw.sim import echoes
from clearecho.hw.sim.flaws import mirror_image, pair_flaws
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream.arrays import US_BAND, WALABOT, Band
from clearecho.stream.tones import to_traces

SHORT_BAND = Band(start_hz=6.325e9, step_hz=25e6, count=67)
PROFILES = {  # the pairs, in an order that is not ours; the band; the samples
    0x20000: (tuple(sorted(WALABOT.pairs)), WALABOT.band, 8192),
    0x20001: (tuple(permutations((1, 4, 17, 18), 2)), WALABOT.band, 4096),
    0x10000: (tuple(combinations(range(1, 19), 2)), SHORT_BAND, 4096),
}


class Layout(ctypes.Structure):
    _fields_ = (
        ("pairs", ctypes.c_int),
        ("samples", ctypes.c_int),
        ("step_s", ctypes.c_double),
        ("antennas", ctypes.c_int * 320),
    )


@cache
def simulator(profile, scene, seed, us, mirror, noise_rms):
    pairs, band, _ = PROFILES[profile]
    array = replace(WALABOT, pairs=pairs, band=US_BAND if us else band)
    room = SCENES[scene]._replace(noise_rms=noise_rms)
    return Simulator(room, mirror_image(array) if mirror else array, seed)


class Unit:
    def __init__(self, root):
        self.root, self._start_s, self._rng = root, time.monotonic(), np.random.default_rng(0)
        self.state = json.loads((root / "unit.json").read_text())
        pointers = ctypes.POINTER(Layout), ctypes.POINTER(ctypes.c_double)
        self.feeder = ctypes.CFUNCTYPE(None, ctypes.c_int, *pointers)(self._feed)

    def _feed(self, profile, layout, buffer):
        self.state = json.loads((self.root / "unit.json").read_text())
        get, samples = self.state.get, PROFILES[profile][2]
        room = simulator(
            profile,
            get("scene", "empty"),
            get("seed", 0),
            get("band") == "us",
            get("mirror"),
            get("noise_rms", 1.3e-4),
        )
        array, time_s = room.array, time.monotonic() - self._start_s
        if get("reflector"):
            tones = room.measure(echoes.lit(np.array([get("reflector")]), np.array([0.1])), time_s)
        else:
            tones = room.sweep(time_s).tones
        if get("flaws") is not None:
            tones *= pair_flaws(array, get("flaws"))
        tones[[list(pair) in get("dead", ()) for pair in array.pairs]] = 0

        traces = np.ctypeslib.as_array(buffer, (len(array.pairs), samples))
        traces[:] = to_traces(tones, array.band, samples)
        if get("hiss_rms"):
            traces += self._rng.normal(0, get("hiss_rms"), traces.shape)
        layout[0].pairs, layout[0].samples = traces.shape
        layout[0].step_s = 1 / (samples * array.band.step_hz)
        layout[0].antennas[: 2 * len(traces)] = np.ravel(array.pairs).tolist()
