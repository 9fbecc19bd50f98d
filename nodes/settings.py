"""Every node's settings. A settings class's tag is the name of the module that runs it."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.stream.bus.address import DEFAULT_BUS
from clearecho.stream.imaging.settings import ImagingSettings


class Wiring(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    bus: str = DEFAULT_BUS
    readers: tuple[str, ...] = ()  # the nodes that must get this node's output from the start
    lossless: bool = False  # wait for slow readers, rather than let them miss frames


class NodeSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag=str.lower):
    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class Walabot(NodeSettings, frozen=True, kw_only=True):
    device: DeviceSettings = DeviceSettings()
    calibration: Path | None = None  # else the one that `clearecho calibrate` keeps, if any
    rate_hz: float = 30.0  # at most
    frames: int | None = None
    wait_for_device: bool = False  # at the start; later it is always waited for


class Sim(NodeSettings, frozen=True, kw_only=True):
    scene: str = "tour"
    array: str = "walabot"
    seed: int = 0
    rate_hz: float = 30.0
    frames: int | None = None
    speed: float | None = 1.0  # relative to real time; None is as fast as the readers can go


class Replay(NodeSettings, frozen=True, kw_only=True):
    recording: Path
    speed: float | None = 1.0
    start_s: float = 0.0
    loop: bool = False


class Imager(NodeSettings, frozen=True, kw_only=True):
    imaging: ImagingSettings = ImagingSettings()


class Denoiser(NodeSettings, frozen=True, kw_only=True):
    model: str | None = None


class Recorder(NodeSettings, frozen=True, kw_only=True):
    output: Path
    force: bool = False


class Viewer(NodeSettings, frozen=True, kw_only=True):
    pass


AnyNode = Walabot | Sim | Replay | Imager | Denoiser | Recorder | Viewer


class Report(Struct, kw_only=True):
    """A node's counts. It tells them to whatever started it, as a line of JSON."""

    sent: int = 0
    received: int = 0
    missed: int = 0
    malformed: int = 0


def to_json(settings: NodeSettings, wiring: Wiring) -> str:
    return msgspec.json.encode((settings, wiring), enc_hook=str).decode()


def from_json(text: str) -> tuple[NodeSettings, Wiring]:
    def as_path(_: type, value: Any) -> Path:
        return Path(value)

    return msgspec.json.decode(text, type=tuple[AnyNode, Wiring], dec_hook=as_path)
