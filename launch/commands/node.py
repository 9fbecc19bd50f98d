"""`node` and `view`: one node alone, in this process."""

from pathlib import Path

import click
from msgspec.structs import replace

from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.launch.commands import options
from clearecho.nodes.protocol import Wiring
from clearecho.nodes.settings import (
    Denoiser,
    Gateway,
    Imager,
    Recorder,
    Replay,
    Signature,
    Sim,
    Tracker,
    Viewer,
    Walabot,
)
from clearecho.nodes.start import run_node
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.recording.settings import RecordingSettings

_input_only = options.grouped("wiring", Wiring, options.bus, options.connect)
_wiring = options.grouped(
    "wiring",
    Wiring,
    options.bus,
    options.connect,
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
@click.option("--detect", is_flag=True, help="Also find the echoes that a tracker needs.")
@_wiring
def imager(imaging: ImagingSettings, detect: bool, wiring: Wiring) -> None:
    """Turn raw frames into images."""
    run_node(Imager(imaging=replace(imaging, detect=detect)), wiring)


@node.command()
@options.model
@_wiring
def denoiser(model: str | None, wiring: Wiring) -> None:
    """Denoise images."""
    run_node(Denoiser(model=model), wiring)


@node.command()
@options.grouped(
    "signature", Signature, click.argument("kind", type=click.Choice(["doppler", "range"]))
)
@_wiring
def signature(signature: Signature, wiring: Wiring) -> None:
    """Turn raw frames into a spectrogram or range profiles."""
    run_node(signature, wiring)


@node.command()
@options.output
@options.recording
@_input_only
def recorder(output: Path, recording: RecordingSettings, wiring: Wiring) -> None:
    """Record raw frames."""
    run_node(Recorder(output=output, recording=recording), wiring)


@node.command()
@_wiring
def tracker(wiring: Wiring) -> None:
    """Follow people, from the images of an imager that has --detect."""
    run_node(Tracker(), wiring)


@node.command()
@options.grouped(
    "gateway",
    Gateway,
    click.option("--listen", default=Gateway().listen, help="0.0.0.0 lets other hosts in."),
    click.option("--port", type=click.IntRange(1, 65535), default=Gateway().port, help="For TCP."),
)
@options.bus
def gateway(gateway: Gateway, bus: str) -> None:
    """Serve a bus over TCP, encrypted, to the keys that `clearecho keys` allowed."""
    run_node(gateway, Wiring(bus=bus))


@click.command()
@_input_only
def view(wiring: Wiring) -> None:
    """Open a window on a running chain."""
    run_node(Viewer(connect=wiring.connect), wiring)
