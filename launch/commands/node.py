"""`node` and `view`: one node alone, in this process."""

from pathlib import Path

import click
from msgspec.structs import replace

from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.launch.commands import options
from clearecho.nodes.settings import (
    Denoiser,
    Imager,
    Recorder,
    Replay,
    Sim,
    Viewer,
    Walabot,
    Wiring,
)
from clearecho.nodes.start import run_node
from clearecho.stream.bus.address import DEFAULT_BUS
from clearecho.stream.imaging.settings import ImagingSettings

_bus = click.option("--bus", default=DEFAULT_BUS, metavar="NAME")
_input_only = options.grouped("wiring", Wiring, _bus)
_wiring = options.grouped(
    "wiring",
    Wiring,
    _bus,
    click.option(
        "--reader",
        "readers",
        multiple=True,
        metavar="NODE",
        help="Send nothing until this node listens. May be repeated.",
    ),
    click.option("--lossless", is_flag=True, help="Never run ahead of those readers."),
)


@click.group()
def node() -> None:
    """Run one node alone. Nodes on the same bus find each other."""


@node.command()
@options.grouped(
    "walabot",
    Walabot,
    options.rate,
    options.frames,
    options.calibration,
    click.option("--wait-for-device", is_flag=True, help="If there is none yet, don't give up."),
)
@options.device
@_wiring
def walabot(walabot: Walabot, device: DeviceSettings, wiring: Wiring) -> None:
    """Publish a Walabot's frames."""
    run_node(replace(walabot, device=device), wiring)


@node.command()
@options.sim
@_wiring
def sim(sim: Sim, wiring: Wiring) -> None:
    """Publish simulated frames."""
    run_node(sim, wiring)


@node.command()
@options.replay
@_wiring
def replay(replay: Replay, wiring: Wiring) -> None:
    """Publish a recording's frames."""
    run_node(replay, wiring)


@node.command()
@options.imaging
@_wiring
def imager(imaging: ImagingSettings, wiring: Wiring) -> None:
    """Turn raw frames into images."""
    run_node(Imager(imaging=imaging), wiring)


@node.command()
@options.model
@_wiring
def denoiser(model: str | None, wiring: Wiring) -> None:
    """Denoise images."""
    run_node(Denoiser(model=model), wiring)


@node.command()
@options.output
@options.force
@_input_only
def recorder(output: Path, force: bool, wiring: Wiring) -> None:
    """Record raw frames."""
    run_node(Recorder(output=output, force=force), wiring)


@click.command()
@_input_only
def view(wiring: Wiring) -> None:
    """Open a window on a running chain."""
    run_node(Viewer(), wiring)
