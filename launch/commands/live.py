"""`run` and `replay`: the whole chain, each node in its own process."""

import json
import sys
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.launch.chain import READER, Chain, claim_bus
from clearecho.launch.commands import options
from clearecho.launch.commands.source import choose_source
from clearecho.nodes.settings import Denoiser, Imager, NodeSettings, Recorder, Replay, Sim, Walabot
from clearecho.nodes.viewer import why_no_window
from clearecho.stream.errors import UserError, log
from clearecho.stream.imaging.settings import ImagingSettings


def _chain_options(command: Any) -> Any:
    for option in (
        click.option("--bus", metavar="NAME", help="[default: default, or the next free name]"),
        click.option("--json", "as_json", is_flag=True, help="End with the figures, on stdout."),
        click.option("--headless", is_flag=True, help="Open no window."),
        options.model,
        options.imaging,
    ):
        command = option(command)
    return command


@click.command()
@click.option(
    "--source",
    type=click.Choice(["walabot", "sim"]),
    help="[default: walabot; without one, sim, unless --headless or --record]",
)
@options.sim
@options.device
@click.option("--record", type=options.NEW_FILE, metavar="REC", help="Also record, to an .mcap.")
@options.force
@_chain_options
def run(
    source: str | None,
    sim: Sim,
    device: DeviceSettings,
    record: Path | None,
    force: bool,
    **chain: Any,
) -> None:
    """Run the live chain until Ctrl-C."""
    recorder = Recorder(output=record, force=force) if record else None
    background = chain["imaging"].background
    if record and background and record.exists() and record.samefile(background):
        raise UserError(f"{record} is also the background. Record to another file.")
    # The source puts the calibration in its frames, so that a recording keeps it.
    calibration = chain["imaging"].calibration
    chain["imaging"] = replace(chain["imaging"], calibration=None)
    walabot = Walabot(
        device=device, calibration=calibration, rate_hz=sim.rate_hz, frames=sim.frames
    )
    chosen = choose_source(source, sim, walabot, watched=not (chain["headless"] or record))
    _run_chain(chosen, recorder=recorder, lossless=sim.speed is None, **chain)


@click.command()
@options.replay
@_chain_options
def replay(replay: Replay, **chain: Any) -> None:
    """Play a recording through the live chain."""
    _run_chain(replay, recorder=None, lossless=True, **chain)


def _run_chain(
    source: NodeSettings,
    *,
    recorder: Recorder | None,
    lossless: bool,
    imaging: ImagingSettings,
    model: str | None,
    headless: bool,
    as_json: bool,
    bus: str | None,
) -> None:
    if not headless and (reason := why_no_window()):
        log.info("%s Showing a summary here instead of a window.", reason)
        headless = True
    bus, lock = claim_bus(bus)
    with lock:
        chain = Chain(
            source,
            Imager(imaging=imaging),
            Denoiser(model=model),
            recorder=recorder,
            lossless=lossless,
            window=not headless,
            bus=bus,
        )
        from clearecho.launch.summary import Summary  # numpy loads while the nodes start

        with Summary() as summary:
            reports, succeeded = chain.run(summary)

    figures = {
        "source": summary.last.header.source if summary.last else None,
        "frames_sent": reports[source.name].sent,
        "frames_received": reports[READER].received,
        "frames_recorded": reports[recorder.name].received if recorder else None,
        "malformed": sum(report.malformed for report in reports.values()),
        "latency_p50_ms": summary.latency_ms(0.5),
        "latency_p99_ms": summary.latency_ms(0.99),
    }
    if recorder and (missed := reports[recorder.name].missed):
        log.warning("The recorder fell behind, and %d frames are missing from its file.", missed)
    if summary.last and succeeded:
        line = (
            "{frames_received} of {frames_sent} frames came through; latency "
            "{latency_p50_ms:.2f} ms (median), {latency_p99_ms:.2f} ms (99%)."
        )
        log.info("%s: %s", summary.last.header.label, line.format_map(figures))
    if not succeeded:
        sys.exit(1)
    if as_json:
        click.echo(json.dumps(figures))
