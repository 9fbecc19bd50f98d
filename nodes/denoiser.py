"""Turns `image` frames into `denoised` frames, or adds the denoised picture to signatures."""

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Denoiser
from clearecho.stream.denoising.swapping import SwappingDenoiser
from clearecho.stream.signatures.denoiser import SignatureDenoiser


def run(settings: Denoiser, node: Node) -> None:
    denoiser = (SwappingDenoiser if settings.topic == "image" else SignatureDenoiser)(
        settings.model
    )
    for frame in node.frames():
        node.publish(denoiser.process(frame))
