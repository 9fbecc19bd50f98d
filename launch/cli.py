"""The `clearecho` command. A command's module is imported only when it is needed."""

import signal
import sys
from importlib import import_module

import click

from clearecho.stream.errors import reporting

# Each command, and where in `launch/commands` it is defined.
COMMANDS = {
    "run": "live:run",
    "replay": "live:replay",
    "view": "node:view",
    "import": "importing:import_files",
    "process": "process:process",
    "export": "export:export",
    "denoise": "denoise:denoise",
    "signature": "signature:signature",
    "walls": "walls:walls",
    "doctor": "doctor:doctor",
    "calibrate": "calibrate:calibrate",
    "train": "train:train",
    "learn": "learn:learn",
    "status": "operate:status",
    "control": "operate:control",
    "info": "recordings:info",
    "repair": "recordings:repair",
    "keys": "keys:keys",
    "evaluate": "evaluate:evaluate",
    "study": "study:study",
    "node": "node:node",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"clearecho.launch.commands.{module}"), name)
        return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="clearecho")
def cli() -> None:
    """Real-time radar imaging and clutter removal for the Walabot."""


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, so no partial file stays
    with reporting("clearecho"):
        cli(prog_name="clearecho")
