"""`signature`: spectrograms and range profiles of an array or a recording."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import click
from msgspec.structs import replace

from clearecho.launch.commands import options
from clearecho.stream.errors import UserError, log
from clearecho.stream.signatures.settings import SignatureSettings

if TYPE_CHECKING:
    from clearecho.stream.signatures.transforms import RangeProfiles, Spectrogram

_HERTZ = options.Number(1e-6, 1e12)
_LIVE = SignatureSettings()
_FOR_ARRAYS = ["rate_hz", "frame_rate_hz", "hop", "step_hz", "sample_s"]


class _Request(NamedTuple):
    source: Path
    output: Path
    rate_hz: float | None
    static: str | None
    gate_m: tuple[float, float]
    model: str | None
    force: bool


_request = options.grouped(
    "request",
    _Request,
    click.argument("source", type=options.RECORDING, metavar="ARRAY.npy|REC"),
    click.option("-o", "--output", type=options.NEW_FILE, required=True, help="A .npz or a .png."),
    click.option("--rate", "rate_hz", type=_HERTZ, metavar="HZ", help="An array's sweep rate."),
    click.option(
        "--static",
        type=click.Choice(["keep", "remove"]),
        help="What does not move.  [default: keep for an array, remove for a recording]",
    ),
    options.gate,
    click.option("--model", metavar="MODEL", help="Denoise it, with one from `clearecho learn`."),
    options.force,
)


@click.group()
def signature() -> None:
    """Make a Doppler spectrogram or range profiles, as arrays or as a picture."""


@signature.command()
@_request
@click.option(
    "--window",
    type=click.IntRange(4, 1 << 20),
    metavar="SWEEPS",
    help=f"[default: 0.1 s, but at least 16; for a recording, {_LIVE.window}]",
)
@click.option("--hop", type=click.IntRange(1), metavar="SWEEPS", help="[default: window / 4]")
@click.option(
    "--frame-rate",
    "frame_rate_hz",
    type=_HERTZ,
    metavar="HZ",
    help="The array is bursts, (frames, sweeps[, channels]), and each gives one column.",
)
@click.option("--narrowband", is_flag=True, help="Use only a recording's middle tone.")
def doppler(
    request: _Request,
    window: int | None,
    hop: int | None,
    frame_rate_hz: float | None,
    narrowband: bool,
) -> None:
    """Power by Doppler shift and time, of complex I/Q (sweeps[, channels]) or a recording."""
    from clearecho.lab.signatures import read_samples
    from clearecho.stream.signatures.transforms import burst_spectrogram, spectrogram

    def of_array(rate_hz: float, keep: bool) -> "Spectrogram":
        wanted = "complex I/Q as (sweeps[, channels]), or with --frame-rate (frames, sweeps, ...)"
        ndim = range(2, 4) if frame_rate_hz else range(1, 3)
        iq = read_samples(request.source, is_complex=True, ndim=ndim, wanted=wanted)
        if frame_rate_hz is None:
            return spectrogram(iq, rate_hz, window=window, hop=hop, keep_static=keep)
        options.refuse(["window", "hop"], "does not go with --frame-rate: a burst is one window.")
        return burst_spectrogram(iq.reshape(*iq.shape[:2], -1), rate_hz, frame_rate_hz, keep)

    sweeps = window or _LIVE.window
    rows = max(_LIVE.rows, sweeps)
    _make("doppler", request, of_array, window=sweeps, rows=rows, narrowband=narrowband)


@signature.command("range")
@_request
@click.option("--step", "step_hz", type=_HERTZ, metavar="HZ", help="Between complex tones.")
@click.option(
    "--sample-time",
    "sample_s",
    type=options.Number(1e-15, 1),
    metavar="SECONDS",
    help="Between the real samples of a pulsed radar's trace.",
)
def range_profiles(request: _Request, step_hz: float | None, sample_s: float | None) -> None:
    """Power by range and time, of (sweeps, tones), of (sweeps, samples), or of a recording."""
    from clearecho.lab.signatures import read_samples
    from clearecho.stream.signatures import transforms

    def of_array(rate_hz: float, keep: bool) -> "RangeProfiles":
        if not (step := step_hz or sample_s) or (step_hz and sample_s):
            raise UserError("Give either --step for complex tones, or --sample-time for traces.")
        wanted = "complex (sweeps, tones) with --step, or real (sweeps, samples) with --sample-time"
        sweeps = read_samples(
            request.source, is_complex=bool(step_hz), ndim=range(2, 3), wanted=wanted
        )
        transform = transforms.range_profiles if step_hz else transforms.trace_profiles
        return transform(sweeps, step, rate_hz, keep_static=keep)

    _make("range", request, of_array, rows=256)


def _make(
    kind: Literal["doppler", "range"],
    request: _Request,
    of_array: Callable[[float, bool], "Spectrogram | RangeProfiles"],
    **live: Any,
) -> None:
    import numpy as np

    from clearecho.lab.signatures import denoised, of_recording, write_picture
    from clearecho.stream.denoising.loading import load_model
    from clearecho.stream.files import check_output, new_file

    source, output, rate_hz, static, gate_m, model_name, force = request
    if output.suffix.lower() not in (".npz", ".png"):
        raise UserError(f"Name the output .npz for arrays or .png for a picture, not {output}.")
    check_output(output, force=force, inputs=[source, Path(model_name) if model_name else None])
    model = load_model(model_name) if model_name else None
    if source.is_dir() or source.suffix.lower() == ".mcap":
        options.refuse(_FOR_ARRAYS, "is for an array. A recording knows its own rate and band.")
        if gate_m[0] >= gate_m[1]:
            raise UserError("Give --gate the nearer range first.")
        settings = SignatureSettings(gate_m=gate_m, keep_static=static == "keep", columns=1, **live)
        if model and model.picture:
            options.refuse(["static", "gate_m", "window", "narrowband"], "is set by the model.")
            settings = model.picture
        elif model:
            settings = replace(settings, rows=model.info.input.shape[0])
        result, label = of_recording(source, kind, settings)
        title = f"{source.name} ({label})"
    else:
        options.refuse(["gate_m", "narrowband"], "is for a recording.")
        if rate_hz is None:
            raise UserError("An array does not say how fast it was swept. Give --rate, in hertz.")
        result, title = of_array(rate_hz, static != "remove"), source.name
    if model:
        result, title = denoised(result, model), f"{title}, denoised by {model.name}"
    with new_file(output, force=force) as file:
        if output.suffix.lower() == ".png":
            write_picture(file, result, title)
        else:
            np.savez(file, **result._asdict())
    log.info("Wrote %d rows by %d columns to %s.", *result.power_db.shape, output)
