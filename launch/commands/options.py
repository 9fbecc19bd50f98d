"""Options that several commands share, so that they are spelled and checked alike."""

import math
from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.walabot.profiles import PROFILES
from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.nodes.settings import Replay, Sim
from clearecho.stream.arrays import ARRAYS
from clearecho.stream.bus.address import DEFAULT_BUS
from clearecho.stream.control import Controls
from clearecho.stream.errors import UserError
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.recording.settings import RecordingSettings
from clearecho.stream.signatures.settings import SignatureSettings

if TYPE_CHECKING:
    from clearecho.lab.executor import Executor as Executor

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


SPEED = _Speed(0.001, 10_000)
SECONDS = Number(0, 1e10)
DECIBELS = Number(-40, 100)


def given() -> set[str]:
    """The parameters that the user typed."""
    context = click.get_current_context()
    typed = click.core.ParameterSource.COMMANDLINE
    return {name for name in context.params if context.get_parameter_source(name) is typed}


def refuse(names: Collection[str], reason: str) -> None:
    """An option that would have no effect is an error, not something to pass over."""
    for option in click.get_current_context().command.params:
        if option.name in names and option.name in given():
            raise UserError(f"{option.opts[0]} {reason}")


def overrides(imaging: ImagingSettings, model: str | None) -> Controls:
    """What the user typed goes before the operator's changes in a recording."""
    gated = given() & {"min_range_m", "max_range_m"}
    return Controls(gate_m=(0.0, imaging.max_range_m) if gated else None, model=model)


def grouped(name: str, settings: Any, *parameters: Decorator) -> Decorator:
    """Options that reach the command as one argument, `name`: the settings that they make."""

    def probe() -> None: ...

    for parameter in parameters:
        parameter(probe)
    names = [str(parameter.name) for parameter in click.command()(probe).params]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathered(**values: Any) -> Any:
            fields = {key: values.pop(key) for key in names}
            return command(**values, **{name: settings(**fields)})

        decorated: Callable[..., Any] = gathered
        for parameter in reversed(parameters):
            decorated = parameter(decorated)
        return decorated

    return decorate


output = click.option("-o", "--output", type=NEW_FILE, required=True, help="The file to write.")
force = click.option("--force", is_flag=True, help="Overwrite an existing output file.")
bus = click.option("--bus", default=DEFAULT_BUS, metavar="NAME", help="Which run on this host.")
connect = click.option(
    "--connect", metavar="KEY@HOST", help="Another host's gateway, as `keys allow` printed it."
)
model = click.option(
    "--model",
    metavar="MODEL",
    help="A model file, or a shipped model's name.  [default: the shipped one that fits]",
)
_speed = click.option(
    "--speed",
    type=SPEED,
    default="1",
    metavar="X|max",
    help="Times real time; max is as fast as possible with no frame lost.",
)

one_model = click.option(
    "--model", default="walabot", metavar="MODEL", help="A model file, or a shipped model's name."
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
epochs = click.option(
    "--epochs", type=click.IntRange(1, 10**6), metavar="N", help="The most passes."
)
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32),
    default=0,
    metavar="N",
    help="Fixes all that is random.",
)
start = click.option(
    "--start", "start_s", type=SECONDS, default=0.0, metavar="SECONDS", help="Skip what is before."
)
gate = click.option(
    "--gate",
    "gate_m",
    type=Number(0, 1e4),
    nargs=2,
    default=SignatureSettings().gate_m,
    metavar="NEAR FAR",
    help="A recording's ranges, in metres.",
)


def _executor(workers: int | None, scheduler: str | None) -> "Executor":
    from clearecho.lab.executor import Executor

    return Executor(workers=workers, scheduler=scheduler)


executor = grouped(
    "executor",
    _executor,
    click.option(
        "--workers",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Local processes.  [default: one for each core]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Use this Dask scheduler's workers."),
)

device = grouped(
    "device",
    DeviceSettings,
    click.option(
        "--profile",
        type=click.Choice(list(PROFILES)),
        default=_DEVICE.profile,
        help="The SDK's scan profile.",
    ),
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
    click.option(
        "--scene",
        type=click.Choice(list(SCENES)),
        default=_SIM.scene,
        help="Who is in the simulated room.",
    ),
    click.option(
        "--array",
        type=click.Choice(list(ARRAYS)),
        default=_SIM.array,
        help="The simulated antennas and band.",
    ),
    seed,
    _speed,
)

recording = grouped(
    "recording",
    RecordingSettings,
    force,
    click.option(
        "--segment-mb",
        type=Number(0.01, 1e9),
        metavar="MB",
        help="Begin a new segment at this size.",
    ),
    click.option(
        "--segment-s", type=Number(0.01, 1e9), metavar="SECONDS", help="Or after this long."
    ),
    click.option(
        "--keep-gb",
        type=Number(0.001, 1e9),
        metavar="GB",
        help="DELETE the oldest segments past this size.",
    ),
    click.option(
        "--keep-segments", type=click.IntRange(2), metavar="N", help="Or past this number."
    ),
)

replay = grouped(
    "replay",
    Replay,
    click.argument("recording", type=RECORDING, metavar="REC"),
    _speed,
    start,
    click.option("--loop", is_flag=True, help="Start again at the end, until Ctrl-C."),
)
