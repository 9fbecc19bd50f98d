"""What passes between the supervisor and a node: its wiring at the start, then lines of JSON."""

from pathlib import Path
from typing import Any, Union

import msgspec
from msgspec import Struct

from clearecho.nodes.settings import TYPES, NodeSettings
from clearecho.stream.bus.address import DEFAULT_BUS
from clearecho.stream.control import Controls, Playback, PlaybackCommand, State
from clearecho.stream.imaging.settings import ImagingSettings


class Wiring(Struct, frozen=True, kw_only=True):
    """A node's place in the graph. What is None follows from the node's type."""

    name: str | None = None
    sensor: str | None = None  # the name of the chain that it belongs to
    bus: str = DEFAULT_BUS
    input: str | None = None  # the topic
    connect: str | None = None  # the gateway that it comes from, if not from our bus
    output: str | None = None
    readers: tuple[str, ...] = ()  # the nodes that must get this node's output from the start
    lossless: bool = False  # wait for slow readers, rather than let them miss frames
    core: int | None = None  # the one to share with its neighbours in line
    restarts: int = 0
    controls: Controls = Controls()
    imaging: ImagingSettings | None = None  # for a source: that of the imager that it feeds
    resume: Playback | None = None  # for a replay: where its last life got to


class Steer(Struct, frozen=True, tag=True):
    """To a source: put these in every frame from now on."""

    controls: Controls


class Proceed(Struct, frozen=True, tag=True):
    """Wait no longer for readers: one of them is down."""


class Finish(Struct, frozen=True, tag=True):
    """Work off what is queued, tell the readers that the stream has ended, and exit."""


Order = Steer | Proceed | Finish | PlaybackCommand


class Report(Struct, kw_only=True):
    """A node's health, twice a second. That it comes at all shows that the node is not hung."""

    state: State = "starting"
    detail: str = ""
    sent: int = 0
    received: int = 0
    missed: int = 0
    malformed: int = 0
    source: str | None = None  # of the last frame,
    label: str = ""
    frame_ns: int | None = None  # and when it passed
    rate_hz: float = 0.0
    period_s: float = 0.0  # between the last two frames
    latency_ms: tuple[float, float] | None = None  # p50 and p99, of late
    total_latency_ms: tuple[float, float] | None = None
    playback: Playback | None = None


def as_path(_: type, value: Any) -> Path:
    return Path(value)


def to_json(settings: NodeSettings, wiring: Wiring) -> str:
    return msgspec.json.encode((settings, wiring), enc_hook=str).decode()


def from_json(text: str) -> tuple[NodeSettings, Wiring]:
    any_node: Any = Union[*TYPES.values()]
    return msgspec.json.decode(text, type=tuple[any_node, Wiring], dec_hook=as_path)
