"""Turns `image` frames into `denoised` frames."""

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Denoiser
from clearecho.stream.denoising.swapping import SwappingDenoiser


def run(settings: Denoiser, node: Node) -> None:
    denoiser = SwappingDenoiser(settings.model)
    for frame in node.frames():
        node.publish(denoiser.process(frame))
