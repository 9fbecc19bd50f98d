"""A 40-pair frame to tones, on the stand-in SDK, against the vendor's way."""

import sys
import tempfile
from pathlib import Path

import scipy.fft

from bench.timing import hot, show, verdict
from clearecho.hw.walabot import sdk
from clearecho.hw.walabot.reading import fastest_reader, listed_traces
from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.stream.tones import ToneSampler, measure_bins

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import standin


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        standin.StandIn(root, "1.2", standin.build(root, "1.2"))
        api = sdk.load(DeviceSettings(sdk=root))
        api.ConnectAny()
        api.SetProfile(api.PROF_SENSOR)
        api.Start()
        api.Trigger()
        pairs = api.GetAntennaPairs()
        traces = listed_traces(api, pairs)
        bins = measure_bins(traces)
        path, read = fastest_reader(api, pairs, traces, bins, direct=True)
        assert path == "fast"
        sampler = ToneSampler(bins, traces.shape[1])
        times = hot(
            {
                "wrapper's lists + rfft": lambda: scipy.fft.rfft(listed_traces(api, pairs)),
                "ours, from the library": read,
                "scipy.fft.rfft": lambda: scipy.fft.rfft(traces),
                "ours, from the same array": lambda: sampler(sampler.combs(traces)),
            }
        )
    show(times)
    listed, ours, full, sampled = times.values()
    verdict("frame to tones, times faster", listed / ours, at_least=50)
    verdict("tones alone, times faster", full / sampled, at_least=5)
