"""Ways to get a scan's tones out of the SDK, from the plainest to the fastest."""

import ctypes
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.messages import Tones
from clearecho.stream.tones import ToneSampler, to_tones

TOLERANCE = 1e-6  # of the strongest tone; a real unit's noise is a thousand times this
Traces = NDArray[np.float64]


def listed_traces(api: Any, pairs: Sequence[Any]) -> Traces:
    """Every pair's trace through the vendor's own wrapper, which copies value by value."""
    return np.array([api.GetSignal(pair)[0] for pair in pairs], np.float64)


class DirectTraces:
    """Calls the library's `Walabot_GetSignal` itself, and keeps the part of each trace wanted."""

    def __init__(
        self, api: Any, pairs: Sequence[Any], samples: int, part: Callable[[Traces], Traces]
    ) -> None:
        # Indexing gives a function of our own, whatever types the wrapper declares on its one.
        self._get_signal = api._wlbt["Walabot_GetSignal"]
        self._api, self._pairs, self._samples = api, pairs, samples
        self._signal, self._times, self._count = (
            ctypes.c_void_p(),
            ctypes.c_void_p(),
            ctypes.c_int(),
        )
        outputs = [ctypes.byref(output) for output in (self._signal, self._times, self._count)]
        self._arguments = [(pair.txAntenna, pair.rxAntenna, *outputs) for pair in pairs]
        self._parts = np.empty((len(pairs), *part(np.empty(samples)).shape))

        @lru_cache(maxsize=2 * len(pairs))  # the library reuses its buffers, and we our views
        def view(address: int) -> Traces:
            return part(np.ctypeslib.as_array((ctypes.c_double * samples).from_address(address)))

        self._view = view

    def __call__(self) -> Traces:
        """The last scan's parts, in an array that the next call overwrites."""
        for index, arguments in enumerate(self._arguments):
            failed, address = self._get_signal(*arguments), self._signal.value
            if failed or not address or self._count.value != self._samples:
                self._api.GetSignal(self._pairs[index])  # raises the error, in the SDK's words
                raise ValueError(f"GetSignal gave code {failed} and {self._count.value} samples")
            self._parts[index] = self._view(address)  # at once: the next call may overwrite it
        return self._parts


def fastest_reader(
    api: Any, pairs: Sequence[Any], listed: Traces, bins: range, *, direct: bool
) -> tuple[str, Callable[[], Tones]]:
    """The first way that gives the last scan's tones as its `listed` traces do, and its name."""
    expected, samples = to_tones(listed, bins), listed.shape[1]
    allowed = TOLERANCE * np.abs(expected).max()
    sampler = ToneSampler(bins, samples)
    ways: dict[str, tuple[Callable[[Traces], Traces], Callable[[Traces], Tones]]] = {
        "fast": (sampler.combs, sampler),
        "full FFT": (lambda trace: trace, partial(to_tones, bins=bins)),
    }
    for name, (part, transform) in ways.items() if direct else ():
        with suppress(Exception):  # this relies on the SDK's insides, which may be otherwise
            traces = DirectTraces(api, pairs, samples, part)
            if np.abs(transform(traces()) - expected).max() <= allowed:
                return name, lambda: transform(traces())  # noqa: B023
    return "plain", lambda: to_tones(listed_traces(api, pairs), bins)
