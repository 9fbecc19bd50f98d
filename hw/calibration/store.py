"""Where a unit's calibration is kept, so that every later run finds it."""

from pathlib import Path

from clearecho.hw.walabot.device import DeviceInfo
from clearecho.hw.walabot.profiles import ProfileName
from clearecho.stream.calibration import Calibration
from clearecho.stream.calibration_file import read_calibration
from clearecho.stream.errors import UserError, log
from clearecho.stream.folders import config_folder


def usual_path(profile: ProfileName) -> Path:
    return config_folder() / f"calibration-{profile}.json"


def calibration_for(
    info: DeviceInfo, profile: ProfileName, named: Path | None
) -> Calibration | None:
    """The named calibration, which must fit; or else the kept one, if it is this unit's."""
    path = named or usual_path(profile)
    if not (named or path.exists()):
        log.info("Not calibrated, so angles may be wrong. To mend that: `clearecho calibrate`.")
        return None
    kept = read_calibration(path)
    reason = kept.calibration.misfit(info.array)
    if not (reason or named) and kept.device not in (None, info.uid):
        reason = "it is another device's"
    if reason and named:
        raise UserError(f"{path} does not fit this sensor: {reason}. Run `clearecho calibrate`.")
    if reason:
        log.warning("Not using %s: %s. Run `clearecho calibrate`.", path, reason)
        return None
    log.info("Calibrated by %s.", path)
    return kept.calibration
