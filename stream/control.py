"""What may be asked of a running chain, and what it answers. None of it needs numpy."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Speed = Annotated[float, Meta(ge=0.001, le=10_000)] | None  # None is as fast as possible
_Metres = Annotated[float, Meta(ge=0, le=1000)]
# A display greys within a second. Health, which others act on, allows for a restart.
DISPLAY_GRACE_S, HEALTH_GRACE_S = 0.8, 2.0
MAX_PERIOD_S = 5.0  # a longer one was a stall
_Text = Annotated[str, Meta(max_length=1024)]


class Controls(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The operator's changes. The source puts them in every frame's header, so a restarted
    node, a segment and a seek all find the ones in force with no further message."""

    relearns: Annotated[int, Meta(ge=0)] = 0  # when this changes, the background is learned anew
    gate_m: tuple[_Metres, _Metres] | None = None  # only these ranges reach the image
    model: _Text | None = None

    def over(self, recorded: "Controls") -> "Controls":
        """These changes, made on top of those in a recording."""
        if self == NO_CONTROLS:
            return recorded
        return Controls(
            relearns=self.relearns + recorded.relearns,
            gate_m=self.gate_m or recorded.gate_m,
            model=self.model or recorded.model,
        )


NO_CONTROLS = Controls()


def is_stale(silent_s: float, grace_s: float, period_s: float = 0.0) -> bool:
    """Whether frames have stopped: for `grace_s` and two frame periods, if that is known."""
    return silent_s > grace_s + 2 * min(period_s, MAX_PERIOD_S)


class _Command(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag=str.lower):
    sensor: _Text | None = None  # None is the first


class GetStatus(_Command, frozen=True, kw_only=True):
    pass


class Relearn(_Command, frozen=True, kw_only=True):
    pass


class SetGate(_Command, frozen=True, kw_only=True):
    gate_m: tuple[_Metres, _Metres]


class SetModel(_Command, frozen=True, kw_only=True):
    model: _Text  # a shipped model's name, or a file on the denoiser's host


class Record(_Command, frozen=True, kw_only=True):
    on: bool


class Pause(_Command, frozen=True, kw_only=True):
    on: bool


class Step(_Command, frozen=True, kw_only=True):
    frames: Annotated[int, Meta(ge=-1000, le=1000)] = 1


class Seek(_Command, frozen=True, kw_only=True):
    time_s: Annotated[float, Meta(ge=0, le=1e10)]


class SetSpeed(_Command, frozen=True, kw_only=True):
    speed: Speed


class Loop(_Command, frozen=True, kw_only=True):
    on: bool


PlaybackCommand = Pause | Step | Seek | SetSpeed | Loop
Command = GetStatus | Relearn | SetGate | SetModel | Record | PlaybackCommand


class Watch(_Command, frozen=True, kw_only=True):
    """To a gateway, twice a second: keep sending me this topic, and tell me your clock."""

    topic: _Text
    sent_ns: Annotated[int, Meta(ge=0)]


class Playback(Struct, frozen=True, kw_only=True):
    time_s: float
    duration_s: float
    paused: bool
    speed: Speed
    loop: bool


State = Literal["starting", "running", "down", "restarting", "crash loop", "failed", "finished"]


class NodeStatus(Struct, frozen=True, kw_only=True):
    name: str
    type: str
    sensor: str | None
    state: State
    detail: str
    pid: int | None
    frames: int  # this and the next two count across restarts
    drops: int
    malformed: int
    restarts: int
    rate_hz: float
    latency_p50_ms: float | None  # since the source; None where no clock allows it
    latency_p99_ms: float | None
    memory_bytes: int


class SensorStatus(Struct, frozen=True, kw_only=True):
    name: str
    bus: str
    source: str | None  # live, simulated or replay; None before the first frame
    stale: bool
    age_s: float | None  # of the last frame
    controls: Controls
    recording: str | None  # where to, while that goes on
    playback: Playback | None


class Status(Struct, frozen=True, kw_only=True):
    healthy: bool
    sensors: tuple[SensorStatus, ...]
    nodes: tuple[NodeStatus, ...]
    may_control: bool = True  # False for a remote key that only watches


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    error: str | None = None
    status: Status | None = None
    clock_ns: tuple[int, int] | None = None  # to a Watch: its `sent_ns`, and the gateway's clock
