"""Turns `raw` frames into `image` frames."""

from clearecho.nodes import settings as nodes
from clearecho.nodes.loop import Node
from clearecho.stream.imaging.imager import Imager


def run(settings: nodes.Imager, node: Node) -> None:
    node.relay("raw", Imager(settings.imaging).process, "image")
