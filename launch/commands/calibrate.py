"""`calibrate`: a unit's time zero, mirror setting, and each pair's gain, phase and delay."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.launch.commands import options
from clearecho.stream.errors import UserError, log

if TYPE_CHECKING:
    from clearecho.stream.arrays import RadarArray
    from clearecho.stream.calibration import Calibration
    from clearecho.stream.messages import Tones

FRAMES = 30  # for each step, from a device
MAX_RECORDED_FRAMES = 300  # for each step, from a recording


@click.command()
@click.option(
    "--distance",
    "distance_m",
    type=options.Number(0.6, 4),
    default=1.0,
    metavar="M",
    help="From the board to the reflector, straight ahead.",
)
@click.option(
    "--side",
    "side_m",
    type=options.Number(-4, 4),
    default=0.4,
    metavar="M",
    help="From there to its second place: to the right, seen from behind the sensor.",
)
@click.option(
    "--wait",
    "wait_s",
    type=options.Number(0, 600),
    default=5.0,
    metavar="SECONDS",
    help="After each Enter, to get out of view.",
)
@click.option(
    "--from",
    "recordings",
    type=options.RECORDING,
    nargs=3,
    metavar="EMPTY AHEAD ASIDE",
    help="Use recordings of the three steps, and no device.",
)
@click.option(
    "-o",
    "--output",
    type=options.NEW_FILE,
    help="The file to write.  [default: the one that `run` takes by itself]",
)
@options.device
@options.force
def calibrate(
    distance_m: float,
    side_m: float,
    wait_s: float,
    recordings: tuple[Path, Path, Path] | None,
    output: Path | None,
    device: DeviceSettings,
    force: bool,
) -> None:
    """Calibrate a Walabot, with an empty room and a metal reflector such as a tin can."""
    from clearecho.hw.calibration.store import usual_path
    from clearecho.stream.calibration_file import CalibrationFile
    from clearecho.stream.files import check_output, new_file

    if not 0.2 <= abs(side_m) / distance_m <= 0.8:
        raise UserError(
            f"At {distance_m:g} m, give a --side of {0.2 * distance_m:.2g} to "
            f"{0.8 * distance_m:.2g} m, so that the second place is well aside but still in view."
        )
    path = output or usual_path(device.profile)
    if not output:
        path.parent.mkdir(parents=True, exist_ok=True)
    check_output(path, force=force, inputs=recordings or ())
    if recordings:
        uid, calibration = None, _from_recordings(recordings, distance_m, side_m)
    else:
        uid, calibration = _guided(device, distance_m, side_m, wait_s)
    with new_file(path, force=force) as file:
        CalibrationFile(device=uid, calibration=calibration).save(file)

    if dead := [f"{pair.tx}-{pair.rx}" for pair in calibration.pairs if not pair.gain]:
        log.warning("These pairs are dead, and will be left out: %s.", ", ".join(dead))
    log.info(
        "Time zero is %.2f ns, the pairs differ by up to %.2f ns, and x is %smirrored.",
        calibration.time_zero_s * 1e9,
        max(abs(pair.delay_s) for pair in calibration.pairs) * 1e9,
        "" if calibration.mirror else "not ",
    )
    use = "Use it with --calibration" if output else "`clearecho run` will use it"
    log.info("Wrote %s. %s.", path, use)


def _guided(
    device: DeviceSettings, distance_m: float, side_m: float, wait_s: float
) -> tuple[str, "Calibration"]:
    import numpy as np

    from clearecho.hw.walabot.sensor import Sensor

    steps = (
        "Stand the sensor firmly, USB end down, facing open space. From now on don't touch it.\n"
        "Take the reflector out of view, and leave the stand that it will sit on.",
        f"Put the reflector {distance_m:g} m straight ahead of the centre of the board.",
        f"Move it {abs(side_m):g} m to the {'right' if side_m > 0 else 'left'}, as seen from "
        "behind the sensor, at the same height.",
    )
    with Sensor(device) as sensor:

        def measure(step: int) -> "Tones":
            click.echo(f"\nStep {step + 1}. {steps[step]}", err=True)
            ask = f"Press Enter, and be out of view within {wait_s:g} s"
            click.prompt(ask, default="", show_default=False, prompt_suffix=". ", err=True)
            time.sleep(wait_s)
            click.echo("Measuring…", err=True)
            return np.array([sensor.tones() for _ in range(FRAMES)])

        return sensor.info.uid, _solve(sensor.info.array, measure, distance_m, side_m)


def _from_recordings(paths: tuple[Path, ...], distance_m: float, side_m: float) -> "Calibration":
    from itertools import islice

    import numpy as np

    from clearecho.stream import open_recording
    from clearecho.stream.messages import Raw

    first = open_recording(paths[0]).first
    if not isinstance(first, Raw):
        raise UserError(f"{paths[0]} holds no raw traces. Record with `clearecho run --record`.")

    def measure(step: int) -> "Tones":
        frames = list(islice(open_recording(paths[step]), MAX_RECORDED_FRAMES))
        tones = [f.tones for f in frames if isinstance(f, Raw) and f.array == first.array]
        if len(tones) != len(frames):
            raise UserError(
                f"{paths[step]} does not have {first.array} throughout, as {paths[0]} begins. "
                "Record all three with the same sensor and profile."
            )
        return np.array(tones)

    return _solve(first.array, measure, distance_m, side_m)


def _solve(
    array: "RadarArray", measure: Callable[[int], "Tones"], distance_m: float, side_m: float
) -> "Calibration":
    from clearecho.hw.calibration.solve import solve_mirror, solve_pairs
    from clearecho.stream.imaging.grid import NoAnglesError, virtual_grid
    from clearecho.stream.imaging.settings import ImagingSettings

    empty = measure(0)
    calibration = solve_pairs(array, empty, measure(1), distance_m)
    try:
        virtual_grid(array, ImagingSettings())
    except NoAnglesError as reason:
        log.info("There is no third step, and no mirror setting to find: %s.", reason)
        return calibration
    return solve_mirror(array, calibration, empty, measure(2), (side_m, distance_m))
