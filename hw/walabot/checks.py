"""The checks of `clearecho doctor` that concern the device."""

import time
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

import numpy as np

from clearecho.hw.walabot.device import DeviceInfo
from clearecho.hw.walabot.errors import REPLUG, SEND_REPORT, SensorError, Stage
from clearecho.hw.walabot.profiles import PROFILES
from clearecho.hw.walabot.reading import Traces
from clearecho.hw.walabot.sensor import Sensor
from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.hw.walabot.usb import UDEV_RULE, UsbDevice
from clearecho.stream.messages import Tones

FRAMES, SAMPLE_FRAMES = 12, 3
USUAL_NOISE_RMS = 1.3e-4
MAX_NOISE_RMS = 8 * USUAL_NOISE_RMS
MIN_SIGNAL = 0.02  # of the median pair's; real pairs span 0.08 to 0.8
MIN_RATE_HZ = 2.0


class Check(NamedTuple):
    name: str
    status: Literal["ok", "warning", "FAILED", "skipped"]
    detail: str
    fix: str = ""


def judged(name: str, passed: bool, detail: str, fix: str) -> Check:
    return Check(name, "ok", detail) if passed else Check(name, "FAILED", detail, fix)


def check_usb(devices: list[UsbDevice] | None) -> Iterator[Check]:
    if devices is None:
        yield Check("USB", "skipped", "This system does not list its USB devices.")
    else:
        found = ", ".join(f"Vayyar product {device.product_id}" for device in devices)
        yield judged("USB", bool(devices), f"Found {found or 'no Vayyar device'}.", REPLUG)
    if not devices:
        yield Check("permissions", "skipped", "There is no device file to try.")
    for device in devices or ():
        yield judged(
            "permissions",
            device.permitted,
            f"You may {'' if device.permitted else 'not '}open {device.node}.",
            f"Run `sudo cp {UDEV_RULE} /etc/udev/rules.d/`, `sudo udevadm control --reload` and "
            "`sudo usermod -aG plugdev $USER`. Then log in again, and plug the Walabot in again.",
        )
        for pid in device.holders():
            fix = f"End it. If it is suspended, run `kill {pid}; kill -CONT {pid}`."
            yield Check("in use", "FAILED", f"Process {pid} holds {device.node}.", fix)


class Examination:
    """Connects and scans. Iterate over it for the checks, each as soon as it is done."""

    def __init__(self, settings: DeviceSettings) -> None:
        self.settings = settings
        self.info: DeviceInfo | None = None
        self.traces: Traces | None = None  # (frames, pairs, samples)

    def __iter__(self) -> Iterator[Check]:
        try:
            with Sensor(self.settings) as sensor:
                self.info = sensor.info
                yield from _check_connection(sensor.info, self.settings)
                start_s = time.monotonic()
                tones = np.array([sensor.tones() for _ in range(FRAMES)])
                rate_hz = FRAMES / (time.monotonic() - start_s)
                self.traces = np.array([sensor.traces() for _ in range(SAMPLE_FRAMES)])
        except SensorError as error:
            stages = get_args(Stage)
            for stage in () if self.info else stages[: stages.index(error.stage)]:
                yield Check(stage, "ok", "")
            yield Check(error.stage, "FAILED", error.cause, error.fix)
            yield Check("signals", "skipped", "Noise, dead pairs and frame rate need a scan.")
            return
        yield from _check_signals(sensor.info, tones)
        yield judged(
            "frame rate",
            rate_hz >= MIN_RATE_HZ,
            f"{rate_hz:.1f} Hz.",
            "Use a USB port on the computer itself, and close programs that keep it busy.",
        )


def _check_connection(info: DeviceInfo, settings: DeviceSettings) -> Iterator[Check]:
    profile, pairs = PROFILES[settings.profile], len(info.array.pairs)
    yield Check("sdk", "ok", f"Generation {info.generation}.")
    if info.path == "fast":
        yield Check("library", "ok", "The fast path agrees with GetSignal and a full FFT.")
    else:
        detail = f"The fast path disagrees with GetSignal, so the {info.path} path is used."
        yield Check("library", "warning", detail, f"That only costs time. {SEND_REPORT}")
    yield Check("device", "ok", f"Version {info.version}.")
    as_known = info.samples in profile.samples and info.step_s == profile.step_s
    yield judged(
        "profile",
        as_known and profile.pairs in (None, pairs),
        f"{pairs} pairs of {info.samples} samples at {info.step_s * 1e12:g} ps.",
        f"That is not what the profile is known to give. {SEND_REPORT}",
    )
    yield Check("band", "ok", f"{info.array.band}.")


def _check_signals(info: DeviceInfo, tones: Tones) -> Iterator[Check]:
    # Noise is what changes from scan to scan at the typical range, since people fill only a few.
    window = np.blackman(tones.shape[2])
    changes = np.abs(np.fft.fft(np.diff(tones, axis=0) * window)) ** 2
    tone_power = np.median(changes) / np.log(2) / 2 / np.sum(window**2)
    noise_rms = float(np.sqrt(tone_power * tones.shape[2] / 2))
    if noise_rms:
        detail = f"{noise_rms:.1e} rms; {USUAL_NOISE_RMS:.1e} is usual."
        fix = "Hold the sensor still, switch off other radars, and try a powered USB hub."
        yield judged("noise", noise_rms < MAX_NOISE_RMS, detail, fix)
    else:
        yield Check("noise", "FAILED", "Every scan is the same, so the device is stuck.", REPLUG)

    levels = np.linalg.norm(tones.mean(axis=0), axis=1)
    dead = np.array(info.array.pairs)[levels <= MIN_SIGNAL * np.median(levels)]
    yield judged(
        "dead pairs",
        not dead.size,
        f"{', '.join(f'{tx}-{rx}' for tx, rx in dead) or 'None'}.",
        f"{REPLUG} If they stay dead, `clearecho calibrate` leaves them out of the images.",
    )
