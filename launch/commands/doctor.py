"""`doctor`: checks everything that a live run needs, and says how to mend what is wrong."""

import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.launch.commands import options
from clearecho.stream.errors import UserError, log

if TYPE_CHECKING:
    from clearecho.hw.walabot.checks import Check
    from clearecho.stream.arrays import RadarArray

QT_TIMEOUT_S = 30
COLOURS = {"ok": "green", "warning": "yellow", "FAILED": "red", "skipped": None}


@click.command()
@options.device
@options.model
@click.option(
    "--report",
    type=options.NEW_FILE,
    metavar="FILE.npz",
    help="Also write the results and three raw frames, to send to the developers.",
)
@options.force
def doctor(device: DeviceSettings, model: str | None, report: Path | None, force: bool) -> None:
    """Check the SDK, the Walabot, Qt and the model. Exits with 1 if a check fails."""
    from clearecho.hw.walabot.checks import Examination, check_usb
    from clearecho.hw.walabot.report import write_report
    from clearecho.hw.walabot.usb import usb_devices
    from clearecho.stream.arrays import WALABOT
    from clearecho.stream.files import check_output, new_file

    if report:
        check_output(report, force=force)
    examination = Examination(device)

    def run_checks() -> Iterator["Check"]:
        yield from check_usb(usb_devices())
        yield from examination
        yield _check_qt()
        yield _check_model(model, examination.info.array if examination.info else WALABOT)

    checks = []
    for check in run_checks():
        checks.append(check)
        status = click.style(f"{check.status:<8}", fg=COLOURS[check.status])
        click.echo(f"{status} {check.name:<12} {check.detail}".rstrip())
        if check.fix:
            click.echo(f"{'':<21} Fix: {check.fix}")
    if report:
        with new_file(report, force=force) as file:
            write_report(file, checks, examination)
        log.info("Wrote %s. It names no user, host, path or device id.", report)
    sys.exit(int(any(check.status == "FAILED" for check in checks)))


def _check_qt() -> "Check":
    from clearecho.hw.walabot.checks import Check
    from clearecho.nodes.viewer import QT_PACKAGES, why_no_window

    if reason := why_no_window():
        return Check("Qt", "warning", reason, "With --headless, no window is needed.")
    # In a process of its own, because Qt aborts when it cannot open a window.
    command = [sys.executable, "-P", "-c", "import pyqtgraph; pyqtgraph.mkQApp()"]
    try:
        subprocess.run(command, check=True, capture_output=True, timeout=QT_TIMEOUT_S)
    except subprocess.SubprocessError:
        fix = f"Check the display, and that these system packages are installed: {QT_PACKAGES}."
        return Check("Qt", "FAILED", "Qt does not start.", fix)
    return Check("Qt", "ok", "A window can open.")


def _check_model(model: str | None, array: "RadarArray") -> "Check":
    """Puts one frame through the imager and the denoiser, as a run would."""
    import numpy as np

    from clearecho.hw.walabot.checks import Check, judged
    from clearecho.stream.messages import Raw, Stamper

    if not find_spec("numba"):
        return Check("model", "skipped", "Without numba, this install can only capture.")
    from clearecho.stream.denoising.denoiser import Denoiser
    from clearecho.stream.imaging.imager import Imager
    from clearecho.stream.imaging.settings import ImagingSettings

    tones = np.zeros((len(array.pairs), array.band.count), np.complex64)
    raw = Raw(header=Stamper("doctor", "simulated").stamp(0), array=array, tones=tones)
    fix = "Give --model a file from `clearecho train`, or install Clearecho again."
    try:
        frame = Denoiser(model).process(Imager(ImagingSettings()).process(raw))
    except (UserError, OSError) as error:
        return Check("model", "FAILED", str(error), fix)
    if frame.image is None:
        return Check("model", "skipped", "This profile gives no images to denoise.")
    return judged("model", frame.denoised is not None, f"{frame.note}.", fix)
