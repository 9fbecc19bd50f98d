"""Turns `image` frames into `denoised` frames."""

from clearecho.nodes import settings as nodes
from clearecho.nodes.loop import Node
from clearecho.stream.denoising.denoiser import Denoiser


def run(settings: nodes.Denoiser, node: Node) -> None:
    node.relay("image", Denoiser(settings.model).process, "denoised")
