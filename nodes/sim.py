"""Publishes the simulator's frames on `raw`, and what they show on `truth`."""

from itertools import count, islice

from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Sim
from clearecho.stream.arrays import ARRAYS
from clearecho.stream.messages import Raw, Stamper


def run(settings: Sim, node: Node) -> None:
    array = ARRAYS[settings.array]
    simulator = Simulator(SCENES[settings.scene], array, settings.seed)
    stamper = Stamper(node.name, "simulated")
    truth = node.publisher("truth")
    node.publisher()
    wait = node.pacer(settings.speed)
    for index in islice(count(), settings.frames):
        time_s = index / settings.rate_hz
        if not wait(time_s):
            break
        sweep = simulator.sweep(time_s)
        header = stamper.stamp(time_s)
        truth.send(sweep.truth(header, array))  # first, so that it is there when the image comes
        node.publish(Raw(header=header, array=array, tones=sweep.tones))
