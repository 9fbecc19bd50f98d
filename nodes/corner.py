"""Publishes a simulated walk around a corner on `raw`."""

from itertools import islice

from clearecho.hw.sim.corner import CornerWalk
from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Corner
from clearecho.stream.messages import Raw, Stamper
from clearecho.stream.signatures.settings import PAPER_RATE_HZ, PAPER_SWEEPS


def run(settings: Corner, node: Node) -> None:
    walk, stamper = CornerWalk(), Stamper(node.name, "simulated")
    node.publisher()
    wait = node.pacer(settings.speed)
    frames = islice(walk.frames(settings.snr_db, settings.seed), settings.frames)
    for index, tones in enumerate(frames):
        time_s = index * PAPER_SWEEPS / PAPER_RATE_HZ
        if not wait(time_s):
            break
        node.publish(Raw(header=stamper.stamp(time_s), array=walk.array, tones=tones))
