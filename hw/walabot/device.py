"""One connection to a Walabot, through the SDK in this process."""

from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from msgspec import Struct

from clearecho.hw.walabot import sdk
from clearecho.hw.walabot.errors import REPLUG, SEND_REPORT, SensorError
from clearecho.hw.walabot.profiles import BAND_CENTRES_HZ, PROFILES, snapped
from clearecho.hw.walabot.reading import Traces, fastest_reader, listed_traces
from clearecho.hw.walabot.sdk import calling
from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.stream.arrays import WALABOT_ANTENNAS_M, RadarArray
from clearecho.stream.codec import is_sane
from clearecho.stream.messages import Tones
from clearecho.stream.tones import NoBandError, band_of, measure_bins

MAX_WARM_UP_SCANS = 100
_NO_RAW = "Raw signals need a Walabot Pro or Developer: the Creator and the vCube give none."


class DeviceInfo(Struct, frozen=True, kw_only=True):
    """What a device turned out to be."""

    uid: str
    generation: str
    version: str
    array: RadarArray
    samples: int
    step_s: float
    path: str  # how its tones are read: "fast", "full FFT" or "plain"

    def __str__(self) -> str:
        return f"a Walabot through SDK {self.generation}: {self.array}, by the {self.path} path"


class Device:
    """Whatever it takes hold of, it leaves on `releases` to let go of."""

    def __init__(self, settings: DeviceSettings, releases: ExitStack, *, direct: bool) -> None:
        self._api = api = sdk.load(settings)
        self._releases = releases
        if sdk.generation(api) == "1.2":
            self._on_release("Clean")
        uid = self._connect(settings.uid)
        with calling("profile", f"The device refuses the {settings.profile} profile", _NO_RAW):
            # Not the module's constant: some wrappers give "narrow" the code of "sensor".
            api.SetProfile(PROFILES[settings.profile].code)
        with calling("scan", "The Walabot does not start scanning", REPLUG):
            api.Start()
            self._on_release("Stop")
            version = _text(api.GetVersion())
        traces, step_s = self._first_scan()
        try:
            bins = measure_bins(traces)
            with calling("band", "The traces make no sense", SEND_REPORT):
                array = RadarArray(
                    antennas_m=WALABOT_ANTENNAS_M,
                    pairs=tuple((pair.txAntenna, pair.rxAntenna) for pair in self._pairs),
                    band=band_of(bins, traces.shape[1], step_s),
                )
        except NoBandError:
            cause = "The traces show no band of tones."
            raise SensorError("band", cause, f"{REPLUG} {SEND_REPORT}") from None
        if not BAND_CENTRES_HZ[0] < array.band.centre_hz < BAND_CENTRES_HZ[1]:
            cause = f"The traces have {array.band}, as no known Walabot's do."
            raise SensorError("band", cause, SEND_REPORT)
        path, self._read = fastest_reader(api, self._pairs, traces, bins, direct=direct)
        self.info = DeviceInfo(
            uid=uid,
            generation=sdk.generation(api),
            version=version,
            array=array,
            samples=traces.shape[1],
            step_s=step_s,
            path=path,
        )

    def _on_release(self, function: str) -> None:
        def release() -> None:
            with suppress(Exception):  # a device that has gone fails these, and the rest must run
                getattr(self._api, function)()

        self._releases.callback(release)

    def _connect(self, uid: str | None) -> str:
        listed = ""
        with suppress(Exception):  # only ever a hint: connecting has the last word
            listed = " ".join(_text(self._api.GetInstrumentsList()).split())
        if not listed:
            cause = "No Walabot is found"
            fix = "Plug one in with a data cable. If it is, `clearecho doctor` says what is wrong."
        elif uid and uid not in listed:
            cause, fix = "No Walabot has that id", f"Choose --device from: {listed}."
        else:
            cause = "The Walabot does not connect"
            fix = "Another program may hold it, even a suspended one: `clearecho doctor` names it."
        with calling("device", cause, fix):
            self._api.Connect(uid) if uid else self._api.ConnectAny()
        self._on_release("Disconnect")
        return uid or listed

    def _first_scan(self) -> tuple[Traces, float]:
        """The first traces that are worth measuring, and the time between their samples."""
        api = self._api
        for _ in range(MAX_WARM_UP_SCANS):
            with calling("scan", "The Walabot does not scan", REPLUG):
                api.Trigger()
                # By name, because the generations number their states differently.
                if api.GetStatus()[0] == api.STATUS_CALIBRATING:
                    continue
            with calling("profile", "The device gives no raw signals", _NO_RAW):
                self._pairs = api.GetAntennaPairs()
                traces, times = listed_traces(api, self._pairs), api.GetSignal(self._pairs[0])[1]
                step_s = snapped((times[-1] - times[0]) / (len(times) - 1))
            if traces.any() and np.isfinite(traces).all():
                return traces, step_s
        raise SensorError("scan", "The Walabot gives only empty scans.", REPLUG)

    def tones(self) -> Tones:
        with calling("scan", "A scan failed", REPLUG):
            self._api.Trigger()
            tones = self._read()
            if not is_sane(tones):
                raise ValueError("its values are not finite")
        return tones

    def traces(self) -> Traces:
        with calling("scan", "A scan failed", REPLUG):
            self._api.Trigger()
            return listed_traces(self._api, self._pairs)


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
