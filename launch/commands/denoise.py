"""`denoise`: a stack of images through a model."""

from pathlib import Path

import click

from clearecho.launch.commands import options
from clearecho.stream.errors import log


@click.command()
@click.argument("images", type=options.FILE, metavar="IMAGES.npy")
@options.output
@options.one_model
@click.option(
    "--sequence", is_flag=True, help="The images are frames in order, so use their history."
)
@options.force
def denoise(images: Path, output: Path, model: str, sequence: bool, force: bool) -> None:
    """Denoise images in 0..1, of shape (n, height, width) or (height, width)."""
    from clearecho.lab.process import denoise_images
    from clearecho.stream.denoising.loading import load_model
    from clearecho.stream.files import check_output, new_file, read_npy

    check_output(output, force=force, inputs=(images, Path(model)))
    loaded = load_model(model)
    with new_file(output, force=force) as file:
        denoise_images(read_npy(images), file, loaded, in_order=sequence)
    aperture, axes = loaded.info.input.aperture, loaded.info.input.signature
    made_for = f"{axes.kind} signatures" if axes else aperture or "an array that it does not name"
    log.info("Wrote %s with the model %s, made for %s.", output, loaded.name, made_for)
