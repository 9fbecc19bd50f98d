"""`learn`: a denoiser for one site, from its idle time. Also the options that name a site."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import click

from clearecho.lab.noise.settings import LearningSettings, NoiseName, Span
from clearecho.lab.training.settings import AnyMethod, TrainingSettings
from clearecho.launch.commands import options
from clearecho.stream.errors import UserError, log, require_extra
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.signatures.settings import SignatureSettings

if TYPE_CHECKING:
    from clearecho.lab.noise.idle import Idle

MAX_FALSE_SHARE = 0.05  # of the empty pictures
CONTROL_PIXELS = 8_000_000  # of the training images, for the controls to learn from
_LIVE, _LEARNING = SignatureSettings(), LearningSettings()
_TIME = r"\s*(?:(\d+):)?(\d+(?:\.\d*)?|\.\d+)\s*s?\s*"
_FOR_RECORDINGS = {"gate_m", "window", "rows", "static", "narrowband"}


def _spans(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> list[Span] | None:
    spans = []
    for part in (part for text in texts for part in text.lower().split(",")):
        whole = "0-end" if part.strip() == "all" else part
        if found := re.fullmatch(rf"{_TIME}[-–](?:{_TIME}|\s*(end)\s*)", whole):
            minutes, seconds = ([float(found[k] or 0) for k in ks] for ks in ((1, 3), (2, 4)))
            start_s, end_s = (60 * m + s for m, s in zip(minutes, seconds, strict=True))
            spans.append((start_s, math.inf if found[5] else end_s))
        if not found or spans[-1][0] >= spans[-1][1]:
            raise click.BadParameter(
                f"{part!r} is no span of time. Give rising seconds, as in 0-60,95.5-end, or `all`."
            )
    return spans or None


class SiteRequest(NamedTuple):
    kind: Literal["doppler", "range"] | None
    spans: list[Span] | None
    gate_m: tuple[float, float]
    window: int
    rows: int
    columns: int
    static: str
    narrowband: bool

    def idle(self, sources: Sequence[Path], imaging: ImagingSettings) -> "Idle":
        from clearecho.lab.data.pairs import is_pairs_file
        from clearecho.lab.noise.idle import Idle
        from clearecho.lab.noise.reading import read_site
        from clearecho.lab.noise.site import Site

        for_images = set(imaging.__struct_fields__)
        if len(set(map(is_pairs_file, sources))) > 1:
            raise UserError("Give either recordings or .npz files, not some of each.")
        if is_pairs_file(sources[0]):
            options.refuse(_FOR_RECORDINGS | for_images, "is for a recording. Drop it.")
        elif self.kind is None:
            options.refuse({*_FOR_RECORDINGS, "columns"}, "needs --signature doppler or range.")
        else:
            options.refuse(for_images, "is for frontal images. Drop it.")
        if self.kind == "range":
            options.refuse({"window", "narrowband"}, "is for --signature doppler. Drop it.")
        if self.gate_m[0] >= self.gate_m[1]:
            raise UserError("Give --gate the nearer range first.")
        picture = SignatureSettings(
            gate_m=self.gate_m,
            keep_static=self.static == "keep",
            rows=self.rows,
            columns=self.columns,
            window=self.window,
            narrowband=self.narrowband,
        )
        site = Site.joined([read_site(path, self.kind, picture, imaging) for path in sources])
        idle = Idle.of(site, self.spans)
        seconds = (frames * site.frame_s for frames in (idle.frames, len(site.time_s)))
        log.info("Taking %.0f of %.0f s as idle.", *seconds)
        return idle


site = options.grouped(
    "site",
    SiteRequest,
    click.option(
        "--signature",
        "kind",
        type=click.Choice(["doppler", "range"]),
        help="Spectrograms or range profiles.  [default: frontal images, or what the file holds]",
    ),
    click.option(
        "--idle",
        "spans",
        multiple=True,
        callback=_spans,
        metavar="FROM-TO,...|all",
        help="When nobody was there, in seconds.  [default: wherever it is quiet]",
    ),
    options.gate,
    click.option("--window", type=click.IntRange(4, 512), default=_LIVE.window, help="In sweeps."),
    click.option("--rows", type=click.IntRange(8, 512), default=_LIVE.rows, help="Of a signature."),
    click.option(
        "--columns", type=click.IntRange(4, 64), default=_LIVE.columns, help="Of a picture of it."
    ),
    click.option(
        "--static",
        type=click.Choice(["keep", "remove"]),
        default="remove",
        help="What does not move.",
    ),
    click.option("--narrowband", is_flag=True, help="Use only a recording's middle tone."),
)

_learning = options.grouped(
    "settings",
    LearningSettings,
    click.option(
        "--noise",
        type=click.Choice(get_args(NoiseName)),
        default=_LEARNING.noise,
        help="Real patches of the idle time, or a model of them.",
    ),
    click.option(
        "--snr",
        "snr_db",
        type=options.DECIBELS,
        help="People's usual SNR in dB.  [default: as recorded, or else a wide range]",
    ),
    click.option(
        "--snr-only",
        is_flag=True,
        help="Train at that SNR alone, with no empty pictures, as the paper does.",
    ),
    click.option(
        "--examples", "pairs", type=click.IntRange(50), metavar="N", help="How many to train on."
    ),
    click.option(
        "--gan-steps",
        type=click.IntRange(1, 10**7),
        default=_LEARNING.gan_steps,
        metavar="N",
        help="How long to train --noise gan.",
    ),
)


@click.command()
@click.argument(
    "sources", type=options.RECORDING, nargs=-1, required=True, metavar="REC|FILE.npz..."
)
@options.output
@site
@_learning
@click.option(
    "--method",
    type=click.Choice(get_args(AnyMethod)),
    default="unet",
    help="The network and its trainer.",
)
@options.epochs
@options.seed
@click.option(
    "--save-pairs",
    type=options.NEW_FILE,
    metavar="PAIRS.npz",
    help="Also write the training pairs, for `train` and `evaluate`.",
)
@options.imaging
@options.force
def learn(
    sources: tuple[Path, ...],
    output: Path,
    site: SiteRequest,
    settings: LearningSettings,
    save_pairs: Path | None,
    imaging: ImagingSettings,
    force: bool,
    **training: Any,
) -> None:
    """Learn a site's own noise from its idle time, and train a denoiser for it.

    Give recordings, or files from `clearecho signature`. A run that was interrupted resumes.
    """
    from clearecho.stream.files import check_output, new_file

    for path in filter(None, (output, save_pairs)):
        check_output(path, force=force, inputs=(*sources, imaging.background))
    if save_pairs and save_pairs.resolve() == output.resolve():
        raise UserError("The model and the pairs need a name each. Change --save-pairs.")
    if settings.snr_db is None:
        options.refuse({"snr_only"}, "needs --snr.")
    if settings.noise != "gan":
        options.refuse({"gan_steps"}, "needs --noise gan.")
    require_extra("lab", "torch", "onnx", "onnxruntime")
    idle, names = site.idle(sources, imaging), ", ".join(path.name for path in sources)

    from rich.console import Console

    from clearecho.lab.data.pairs import write_pairs
    from clearecho.lab.evaluation.comparison import Controls, score_table
    from clearecho.lab.executor import workspace
    from clearecho.lab.noise import learning
    from clearecho.stream.messages import DARK

    with workspace(output) as checkpoints:
        model, pairs, validation, test = learning.learn(
            idle, settings, TrainingSettings(**training), names, checkpoints
        )
        with new_file(output, force=force) as file:
            model.save(file)
    log.info("Wrote %s.", output)
    if save_pairs:
        with new_file(save_pairs, force=force) as file:
            write_pairs(file, pairs)
    denoised, empty = model.denoise(test.noisy), ~test.clean.any(axis=(1, 2))
    controls = Controls(pairs[: CONTROL_PIXELS // pairs.clean[0].size], validation)
    click.echo(
        f"On {len(test)} pictures of simulated people, in real noise that training never saw:"
    )
    Console().print(score_table(controls(test) | {training["method"]: denoised}, test.clean))
    lit = denoised.max(axis=(1, 2)) > DARK
    click.echo(
        f"It shows something in {lit[empty].sum()} of the {empty.sum()} with nobody in them, and "
        f"nothing in {(~lit & (test.clean.max(axis=(1, 2)) > 2 * DARK)).sum()} with someone bright."
    )
    if lit[empty].sum() > MAX_FALSE_SHARE * empty.sum() and not settings.snr_only:
        log.warning("It often takes this noise for a person. Learn again from more idle time.")
