"""Every node's settings. A settings class's tag is the name of the module that runs it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct

from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.stream.arrays import ARRAYS
from clearecho.stream.bus import GATEWAY_PORT
from clearecho.stream.control import Speed
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.recording.settings import RecordingSettings
from clearecho.stream.signatures.settings import SignatureSettings

if TYPE_CHECKING:
    _SceneName = str
    _ArrayName = str
else:
    _SceneName = Literal[*SCENES]
    _ArrayName = Literal[*ARRAYS]
_SignatureTopic = Literal["doppler", "range"]
_Rate = Annotated[float, Meta(ge=0.01, le=100_000)]
_Frames = Annotated[int, Meta(ge=1, le=10**15)] | None
_Port = Annotated[int, Meta(ge=1, le=65535)]


class NodeSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag=str.lower):
    takes: ClassVar[str | None] = None  # the topic that it reads
    gives: ClassVar[str | None] = None  # and the one that it publishes
    # A problem of the user's making in a vital node ends the run. In another it ends that node.
    vital: ClassVar[bool] = False
    # Whether it hands each frame straight on, and so gains from sharing a core with the next.
    in_line: ClassVar[bool] = False

    hang_s: Annotated[float, Meta(ge=1)] = 5.0  # with no sign of life this long, it is restarted

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class Source(NodeSettings, frozen=True, kw_only=True):
    gives = "raw"
    vital = True


class Receiver(NodeSettings, frozen=True, kw_only=True):
    input: str | None = None  # a node's name or a gateway's address; else the only node that fits


class Walabot(Source, frozen=True, kw_only=True):
    device: DeviceSettings = DeviceSettings()
    calibration: Path | None = None  # else the one that `clearecho calibrate` keeps, if any
    rate_hz: _Rate = 30.0  # at most
    frames: _Frames = None
    wait_for_device: bool = False  # at the start; later it is always waited for
    hang_s: Annotated[float, Meta(ge=1)] = 15.0


class Sim(Source, frozen=True, kw_only=True):
    in_line = True
    scene: _SceneName = "tour"
    array: _ArrayName = "walabot"
    seed: Annotated[int, Meta(ge=0)] = 0
    rate_hz: _Rate = 30.0
    frames: _Frames = None
    speed: Speed = 1.0


class Corner(Source, frozen=True, kw_only=True):
    in_line = True
    snr_db: Annotated[float, Meta(ge=-40, le=100)] = 20.0
    seed: Annotated[int, Meta(ge=0)] = 0
    frames: _Frames = None
    speed: Speed = 1.0


class Replay(Source, frozen=True, kw_only=True):
    in_line = True
    recording: Path
    speed: Speed = 1.0
    start_s: Annotated[float, Meta(ge=0, le=1e10)] = 0.0
    loop: bool = False
    hold: bool = False  # pause at the end, rather than finish


class Imager(Receiver, frozen=True, kw_only=True):
    takes, gives = "raw", "image"
    vital = in_line = True
    imaging: ImagingSettings = ImagingSettings()


class Signature(Receiver, frozen=True, kw_only=True):
    takes = "raw"
    vital = True
    kind: _SignatureTopic
    picture: SignatureSettings = SignatureSettings()

    @property
    def gives(self) -> str:  # type: ignore[override]
        return self.kind


class Denoiser(Receiver, frozen=True, kw_only=True):
    vital = in_line = True
    topic: Literal["image", _SignatureTopic] = "image"
    model: str | None = None

    @property
    def takes(self) -> str:  # type: ignore[override]
        return self.topic

    @property
    def gives(self) -> str:  # type: ignore[override]
        return "denoised" if self.topic == "image" else self.topic


class Tracker(Receiver, frozen=True, kw_only=True):
    takes, gives = "image", "tracks"


class Summary(Receiver, frozen=True, kw_only=True):
    in_line = True
    topic: Literal["denoised", _SignatureTopic] = "denoised"
    hang_s: Annotated[float, Meta(ge=1)] = 1e9  # a terminal may be paused for any time

    @property
    def takes(self) -> str:  # type: ignore[override]
        return self.topic


class Recorder(Receiver, frozen=True, kw_only=True):
    takes = "raw"
    output: Path
    recording: RecordingSettings = RecordingSettings()
    hang_s: Annotated[float, Meta(ge=1)] = 30.0  # a memory card can take long over an fsync


class Mqtt(Receiver, frozen=True, kw_only=True):
    takes = "tracks"
    host: str
    port: _Port | None = None  # 8883, or 1883 without TLS
    tls: bool = True
    ca_file: Path | None = None  # else the system's authorities
    username: str | None = None
    password_file: Path | None = None
    name: Annotated[str, Meta(min_length=1, max_length=64)] | None = None  # else the sensor's
    prefix: Annotated[str, Meta(pattern=r"^[^#+$\x00]+$")] = "clearecho"
    discovery_prefix: Annotated[str, Meta(pattern=r"^[^#+$\x00]*$")] = "homeassistant"
    send_simulated: bool = False  # and replayed

    def __post_init__(self) -> None:
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs a `username`")


class Python(Receiver, frozen=True, kw_only=True):
    """A user's own node: a file with a function `run(options, node)`."""

    file: Path
    publishes: Literal["raw", "image", "denoised", "tracks"] | None = None
    options: dict[str, Any] = {}
    share_core: bool = False  # with the chain, which suits a node that takes well under 1 ms

    @property
    def in_line(self) -> bool:  # type: ignore[override]
        return self.share_core


class Viewer(NodeSettings, frozen=True, kw_only=True):
    connect: str | None = None
    hang_s: Annotated[float, Meta(ge=1)] = 1e9  # the user can see a frozen window, and close it


class Gateway(NodeSettings, frozen=True, kw_only=True):
    listen: str = "127.0.0.1"
    port: _Port = GATEWAY_PORT


class Metrics(NodeSettings, frozen=True, kw_only=True):
    listen: str = "127.0.0.1"
    port: _Port = 9741


def _leaves(kind: type[NodeSettings]) -> list[type[NodeSettings]]:
    return [leaf for child in kind.__subclasses__() for leaf in _leaves(child)] or [kind]


# Every class above that is not just a base is a type of node.
TYPES = {str(kind.__struct_config__.tag): kind for kind in _leaves(NodeSettings)}
