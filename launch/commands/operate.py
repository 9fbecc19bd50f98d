"""`status` and `control`: looking at and steering a running chain, here or on another host."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from clearecho.launch.commands import options
from clearecho.stream import control as commands
from clearecho.stream.control import Status

if TYPE_CHECKING:
    from rich.console import RenderableType

UNHEALTHY, NO_ANSWER = 1, 3  # exit codes; 2 is a mistake on the command line
REFRESH_S = 1.0


@click.command()
@options.bus
@options.connect
@click.option("--json", "as_json", is_flag=True, help="Print it once, as JSON.")
@click.option("--once", is_flag=True, help="Print it once, even on a terminal.")
def status(bus: str, connect: str | None, as_json: bool, once: bool) -> None:
    """Show each node's health. Exits with 0 if all is well, 1 if not, and 3 if nothing answers."""
    from clearecho.stream.bus.requests import NoAnswerError, request

    ask = partial(request, commands.GetStatus(), bus=bus, connect=connect)
    try:
        answer = ask()
        if as_json:
            click.echo(msgspec.json.encode(answer))
        else:
            answer = _show(answer, None if once or not sys.stdout.isatty() else ask)
    except NoAnswerError as error:
        if as_json:
            click.echo(msgspec.json.encode({"healthy": False, "error": str(error)}))
        click.echo(f"clearecho: error: {error}", err=True)
        sys.exit(NO_ANSWER)
    sys.exit(0 if answer.healthy else UNHEALTHY)


def _show(answer: Status, ask: Callable[[], Status] | None) -> Status:
    from rich.console import Console
    from rich.live import Live

    console = Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120
    )
    if ask is None:
        console.print(_picture(answer))
        return answer
    with Live(_picture(answer), console=console, auto_refresh=False) as live:
        try:
            while True:
                time.sleep(REFRESH_S)
                answer = ask()
                live.update(_picture(answer), refresh=True)
        except KeyboardInterrupt:
            return answer


def _picture(answer: Status) -> "RenderableType":
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    lines = []
    for sensor in answer.sensors:
        parts = [f"{sensor.name}: {(sensor.source or 'no frames yet').upper()}"]
        parts += [f"STALE for {sensor.age_s:.0f} s"] if sensor.stale and sensor.age_s else []
        if playback := sensor.playback:
            parts.append(f"{playback.time_s:.1f} of {playback.duration_s:.1f} s")
            parts += ["paused"] * playback.paused
        parts += [f"recording to {sensor.recording}"] if sensor.recording else []
        lines.append(Text(", ".join(parts), "bold red" if sensor.stale else "bold"))
    table = Table("node", "state", box=None)
    for title in ("Hz", "p50 ms", "p99 ms", "frames", "drops", "bad", "restarts", "MiB"):
        table.add_column(title, justify="right")
    for node in answer.nodes:
        latencies = (node.latency_p50_ms, node.latency_p99_ms)
        table.add_row(
            node.name,
            Text(node.state, "green" if node.state in ("running", "finished") else "red"),
            f"{node.rate_hz:.1f}",
            *("–" if ms is None else f"{ms:.2f}" for ms in latencies),
            *map(str, (node.frames, node.drops, node.malformed, node.restarts)),
            str(node.memory_bytes >> 20),
        )
    details = [Text(f"{node.name}: {node.detail}", "red") for node in answer.nodes if node.detail]
    return Group(*lines, table, *details)


@click.group()
@options.bus
@options.connect
@click.option("--sensor", metavar="NAME", help="[default: the first]")
def control(**_: Any) -> None:
    """Steer a running chain or replay."""


@control.result_callback()
def _send(command: commands.Command, bus: str, connect: str | None, sensor: str | None) -> None:
    from clearecho.stream.bus.requests import request

    request(msgspec.structs.replace(command, sensor=sensor), bus=bus, connect=connect)


@control.command()
def relearn() -> commands.Command:
    """Learn the background again. The room should be empty for a second."""
    return commands.Relearn()


@control.command()
@click.argument("gate_m", nargs=2, type=options.Number(0, 1000), metavar="NEAR FAR")
def gate(gate_m: tuple[float, float]) -> commands.Command:
    """Image only these ranges, in metres."""
    return commands.SetGate(gate_m=gate_m)


@control.command()
@click.argument("model")
def model(model: str) -> commands.Command:
    """Swap the model: a file on the denoiser's host, or a shipped model's name."""
    return commands.SetModel(model=str(Path(model).resolve()) if Path(model).is_file() else model)


@control.command()
@click.argument("on", type=click.BOOL, metavar="on|off")
def record(on: bool) -> commands.Command:
    """Start or stop recording."""
    return commands.Record(on=on)


@control.command()
def pause() -> commands.Command:
    """Pause a replay."""
    return commands.Pause(on=True)


@control.command()
def play() -> commands.Command:
    """Let a paused replay go on."""
    return commands.Pause(on=False)


@control.command(context_settings={"ignore_unknown_options": True})
@click.argument("frames", type=click.IntRange(-1000, 1000), default=1)
def step(frames: int) -> commands.Command:
    """Pause a replay, and move by some frames: backwards if negative."""
    return commands.Step(frames=frames)


@control.command()
@click.argument("seconds", type=options.SECONDS)
def seek(seconds: float) -> commands.Command:
    """Move a replay to a time."""
    return commands.Seek(time_s=seconds)


@control.command()
@click.argument("speed", type=options.SPEED, metavar="X|max")
def speed(speed: float | None) -> commands.Command:
    """Change a replay's speed."""
    return commands.SetSpeed(speed=speed)


@control.command()
@click.argument("on", type=click.BOOL, metavar="on|off")
def loop(on: bool) -> commands.Command:
    """Whether a replay starts again at its end."""
    return commands.Loop(on=on)
