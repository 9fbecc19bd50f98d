"""What goes wrong with a Walabot, and what to do about each."""

from typing import Literal

from clearecho.stream.errors import UserError

# How far things got. Waiting may cure a fault of the device or of a scan, and none of the others.
Stage = Literal["sdk", "library", "device", "profile", "band", "scan"]

REPLUG = "Unplug the Walabot and plug it in again, with a data cable and a port that gives power."
SEND_REPORT = "Please send us the file from `clearecho doctor --report FILE.npz`."


class SensorError(UserError):
    def __init__(self, stage: Stage, cause: str, fix: str) -> None:
        super().__init__(f"{cause} {fix}")
        self.stage, self.cause, self.fix = stage, cause, fix

    @property
    def may_pass(self) -> bool:
        return self.stage in ("device", "scan")
