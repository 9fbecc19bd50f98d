"""Runs a user's own node: a Python file with a function `run(options, node)`."""

import runpy

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Python
from clearecho.stream.errors import UserError


def run(settings: Python, node: Node) -> None:
    try:
        function = runpy.run_path(str(settings.file), run_name="clearecho_node").get("run")
    except (SyntaxError, ImportError) as error:
        raise UserError(f"{settings.file} does not load: {error}.") from error
    if not callable(function):
        raise UserError(f"{settings.file} needs a function `run(options, node)`.")
    function(settings.options, node)
