"""Options that several commands share, so that they are spelled and checked alike."""

import math
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.walabot.profiles import PROFILES
from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.nodes.settings import Replay, Sim
from clearecho.stream.imaging.settings import ImagingSettings

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
RECORDING = click.Path(exists=True, path_type=Path)
NEW_FILE = click.Path(path_type=Path)


class Number(click.FloatRange):
    """A float in a range, which "nan" is not."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class _Speed(Number):
    name = "number or max"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return None if str(value).lower() == "max" else super().convert(value, param, ctx)


def grouped(name: str, settings: Any, *parameters: Decorator) -> Decorator:
    """Options that reach the command as one argument, `name`: the settings that they make."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathered(**given: Any) -> Any:
            fields = {key: given.pop(key) for key in settings.__struct_fields__ if key in given}
            return command(**given, **{name: settings(**fields)})

        decorated: Callable[..., Any] = gathered
        for parameter in reversed(parameters):
            decorated = parameter(decorated)
        return decorated

    return decorate


output = click.option("-o", "--output", type=NEW_FILE, required=True, help="The file to write.")
force = click.option("--force", is_flag=True, help="Overwrite an existing output file.")
model = click.option(
    "--model",
    metavar="MODEL",
    help="A model file, or a shipped model's name.  [default: the shipped one that fits]",
)
_speed = click.option(
    "--speed",
    type=_Speed(0.001, 10_000),
    default="1",
    metavar="X|max",
    help="Times real time; max is as fast as possible with no frame lost.",
)

_IMAGING, _SIM, _DEVICE = ImagingSettings(), Sim(), DeviceSettings()

rate = click.option(
    "--rate",
    "rate_hz",
    type=Number(0.01, 100_000),
    default=_SIM.rate_hz,
    metavar="HZ",
    help="The frame rate; a Walabot may be slower.",
)
frames = click.option("--frames", type=click.IntRange(1, 10**15), metavar="N", help="Stop after N.")
calibration = click.option(
    "--calibration",
    type=FILE,
    help="A file from `clearecho calibrate`.  [default: the sensor's own, if it has one]",
)

device = grouped(
    "device",
    DeviceSettings,
    click.option("--profile", type=click.Choice(list(PROFILES)), default=_DEVICE.profile),
    click.option("--device", "uid", metavar="ID", help="Which Walabot, if there are several."),
    click.option(
        "--sdk",
        type=click.Path(exists=True, path_type=Path),
        help="The Walabot SDK's folder, or its WalabotAPI.py.  [default: where it installs]",
    ),
    click.option("--sdk-library", "library", type=FILE, help="The SDK's .so or .dll, if moved."),
    click.option(
        "--scan-timeout",
        "timeout_s",
        type=Number(0.1, 600),
        default=_DEVICE.timeout_s,
        metavar="SECONDS",
        help="A scan that takes longer has hung.",
    ),
)

imaging = grouped(
    "imaging",
    ImagingSettings,
    click.option(
        "--background",
        type=RECORDING,
        metavar="REC",
        help="A recording of the empty room.  [default: learned in the first second]",
    ),
    calibration,
    click.option("--min-range", "min_range_m", default=_IMAGING.min_range_m, help="In metres."),
    click.option("--max-range", "max_range_m", default=_IMAGING.max_range_m, help="In metres."),
    click.option(
        "--mount",
        "mount_deg",
        type=click.Choice([0, 90, 180, 270]),
        default=_IMAGING.mount_deg,
        help="Degrees that the board is turned from USB end down, from +x towards +y.",
    ),
    click.option("--mirror", is_flag=True, help="Swap the board's left and right."),
)

sim = grouped(
    "sim",
    Sim,
    rate,
    frames,
    click.option("--scene", type=click.Choice(list(SCENES)), default=_SIM.scene),
    click.option("--array", type=click.Choice(["walabot", "ideal-4x4"]), default=_SIM.array),
    click.option("--seed", type=click.IntRange(0, 2**32), default=_SIM.seed, metavar="N"),
    _speed,
)

replay = grouped(
    "replay",
    Replay,
    click.argument("recording", type=RECORDING, metavar="REC"),
    _speed,
    click.option("--start", "start_s", type=Number(0), default=0.0, metavar="SECONDS"),
    click.option("--loop", is_flag=True, help="Start again at the end, until Ctrl-C."),
)
