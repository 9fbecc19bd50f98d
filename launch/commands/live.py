"""`run` and `replay`: a whole graph, each node in its own process."""

import json
import sys
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.launch.commands import options
from clearecho.launch.commands.source import choose_source
from clearecho.launch.graph import Graph
from clearecho.launch.supervisor import Supervisor
from clearecho.nodes import settings as nodes
from clearecho.nodes.settings import NodeSettings
from clearecho.nodes.viewer import why_no_window
from clearecho.stream.control import NO_CONTROLS, Controls
from clearecho.stream.errors import UserError, log
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.recording.settings import RecordingSettings
from clearecho.stream.signatures.settings import SignatureSettings

# What the command line may change in a launch file.
WITH_A_LAUNCH_FILE = {"launch", "rate_hz", "frames", "headless", "as_json", "bus", "record"}


def _chain_options(command: Any) -> Any:
    for option in (
        click.option("--bus", metavar="NAME", help="[default: default, or the next free name]"),
        click.option("--json", "as_json", is_flag=True, help="End with the figures, on stdout."),
        click.option("--headless", is_flag=True, help="Open no window."),
        click.option("--track", is_flag=True, help="Track people even with no window."),
        options.model,
        options.imaging,
    ):
        command = option(command)
    return command


@click.command()
@click.argument("launch", required=False, metavar="[LAUNCH.toml]")
@click.option(
    "--source",
    type=click.Choice(["walabot", "sim"]),
    help="[default: walabot; without one, sim, unless --headless or --record]",
)
@options.sim
@options.device
@click.option(
    "--record",
    type=options.NEW_FILE,
    metavar="REC",
    help="Also record: to an .mcap file, or to a folder of segments.",
)
@options.recording
@_chain_options
def run(
    launch: str | None,
    source: str | None,
    sim: nodes.Sim,
    device: DeviceSettings,
    record: Path | None,
    recording: RecordingSettings,
    imaging: ImagingSettings,
    model: str | None,
    track: bool,
    headless: bool,
    as_json: bool,
    bus: str | None,
) -> None:
    """Run the live chain, or the nodes of a launch file, until Ctrl-C."""
    if record is None:
        options.refuse(RecordingSettings.__struct_fields__, "needs --record.")
    if launch:
        graph, named_bus = _from_launch_file(launch, sim, headless)
        bus = bus or named_bus
    else:
        # The source puts the calibration in its frames, so that a recording keeps it.
        walabot = nodes.Walabot(
            device=device, calibration=imaging.calibration, rate_hz=sim.rate_hz, frames=sim.frames
        )
        chosen = choose_source(source, sim, walabot, watched=not (headless or record))
        imaging = replace(imaging, calibration=None)
        graph = _usual_nodes(chosen, imaging, model, track=track, window=_has_window(headless))
    if record:
        first = next((name for name, node in graph.items() if node.gives == "raw"), None)
        if "recorder" in graph:
            raise UserError(f"{launch} already has a recorder. Leave out --record.")
        graph["recorder"] = nodes.Recorder(input=first, output=record, recording=recording)
    supervise(graph, bus, as_json=as_json)


@click.command()
@options.replay
@_chain_options
def replay(
    replay: nodes.Replay,
    imaging: ImagingSettings,
    model: str | None,
    track: bool,
    headless: bool,
    as_json: bool,
    bus: str | None,
) -> None:
    """Play a recording through the live chain. With a window, it pauses at the end."""
    window = _has_window(headless)
    source = replace(replay, hold=window and not as_json)
    graph = _usual_nodes(source, imaging, model, track=track, window=window)
    for_images = None if "signature" in graph else model
    supervise(graph, bus, as_json=as_json, controls=options.overrides(imaging, for_images))


def _has_window(headless: bool) -> bool:
    if not headless and (reason := why_no_window()):
        log.info("%s Showing a summary here instead of a window.", reason)
        return False
    return not headless


def _usual_nodes(
    source: NodeSettings, imaging: ImagingSettings, model: str | None, *, track: bool, window: bool
) -> dict[str, NodeSettings]:
    signatures = _signature_nodes(model) if model else {}
    # The slowest to get ready come first.
    denoiser = nodes.Denoiser(model=None if signatures else model)
    chosen = [nodes.Imager(imaging=imaging), denoiser, source, nodes.Summary()]
    if signatures and not (track or window):  # nobody would look at the images
        unused = set(imaging.__struct_fields__) - {"calibration"}
        options.refuse(unused, f"is for frontal images, and {model} is for signatures. Drop it.")
        chosen = [source]
    chosen += [nodes.Tracker()] * (track or window) + [nodes.Viewer()] * window
    return {node.type: node for node in chosen} | signatures


def _signature_nodes(model: str) -> dict[str, NodeSettings]:
    """Those that make and denoise a model's pictures, if it says how they are made."""
    from clearecho.stream.denoising.loading import is_onnx, load_model

    if not (Path(model).is_file() and is_onnx(Path(model))):
        return {}
    loaded = load_model(model)
    if not (axes := loaded.info.input.signature):
        return {}
    rows, columns = loaded.info.input.shape
    picture = loaded.picture or SignatureSettings(rows=rows, columns=columns)
    return {
        "signature": nodes.Signature(kind=axes.kind, picture=picture),
        "site-denoiser": nodes.Denoiser(topic=axes.kind, model=model, input="signature"),
        "summary": nodes.Summary(topic=axes.kind, input="site-denoiser"),
    }


def _from_launch_file(
    launch: str, sim: nodes.Sim, headless: bool
) -> tuple[dict[str, NodeSettings], str | None]:
    from clearecho.launch.launch_file import read_launch_file

    allowed = WITH_A_LAUNCH_FILE.union(RecordingSettings.__struct_fields__)
    options.refuse(options.given() - allowed, "does not go with a launch file. Set it in the file.")
    graph, bus = read_launch_file(launch)
    changes = {name: getattr(sim, name) for name in options.given() & {"rate_hz", "frames"}}
    for setting, value in changes.items():
        sensors = [name for name, node in graph.items() if hasattr(node, setting)]
        if not sensors:
            options.refuse([setting], f"is for a sensor or simulator, and suits none in {launch}.")
        graph |= {name: replace(graph[name], **{setting: value}) for name in sensors}
    watched = {name: node for name, node in graph.items() if not isinstance(node, nodes.Viewer)}
    if watched and len(watched) < len(graph) and not _has_window(headless):
        return watched, bus
    if headless and not watched:
        raise UserError(f"{launch} holds only a viewer. Leave out --headless.")
    return graph, bus


def supervise(
    graph: dict[str, NodeSettings],
    bus: str | None,
    *,
    as_json: bool,
    controls: Controls = NO_CONTROLS,
) -> None:
    with Supervisor(Graph(graph), bus, controls) as supervisor:
        succeeded = supervisor.run()
    figures = _figures(supervisor)
    if succeeded and figures["frames_received"]:
        line = "{label}: {frames_received} of {frames_sent} frames came through"
        if figures["latency_p50_ms"]:
            line += "; latency {latency_p50_ms:.2f} ms (median), {latency_p99_ms:.2f} ms (99%)"
        log.info("%s.", line.format_map(figures))
    if as_json and (succeeded or figures["frames_received"]):
        click.echo(json.dumps(figures))
    if not succeeded:
        sys.exit(1)


def _figures(supervisor: Supervisor) -> dict[str, Any]:
    """Of several sensors, the frames are summed and the latency is the worst."""
    graph, children = supervisor.graph, supervisor.children
    roots = [children[root.name] for root in graph.roots]
    ends = []
    for root in graph.roots:
        end = root
        while onward := [
            reader for reader in end.readers if reader.settings.in_line or reader.gives
        ]:
            end = max(onward, key=lambda reader: reader.settings.in_line)
        ends.append(children[(end.readers[0] if end is root and end.readers else end).name])
    latencies = [end.report.total_latency_ms for end in ends if end.report.total_latency_ms]
    recorders = [c for c in children.values() if isinstance(c.vertex.settings, nodes.Recorder)]
    return {
        "source": ", ".join(sorted({root.report.source or "none" for root in roots})),
        "label": ", ".join(sorted({root.report.label for root in roots})),
        "frames_sent": sum(root.count("sent") for root in roots),
        "frames_received": sum(end.count("received") for end in ends),
        "frames_recorded": sum(c.count("sent") for c in recorders) if recorders else None,
        "malformed": sum(child.count("malformed") for child in children.values()),
        "restarts": sum(child.wiring.restarts for child in children.values()),
        "latency_p50_ms": max((p50 for p50, _ in latencies), default=None),
        "latency_p99_ms": max((p99 for _, p99 in latencies), default=None),
    }
