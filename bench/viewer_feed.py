"""Simulated frames for the viewer's benchmark. As a program, it publishes them at 1 kHz."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count

from msgspec.structs import replace

from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.nodes.viewer.feed import Moment
from clearecho.stream.arrays import WALABOT
from clearecho.stream.bus.publisher import Publisher
from clearecho.stream.denoising.denoiser import Denoiser
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import Raw, Stamper
from clearecho.stream.tracking.tracker import Tracker

SCENE_HZ, FEED_HZ = 30, 1000


def scene() -> list[Moment]:
    """Twenty seconds of the default scene, from when someone is in view."""
    simulator, stamper = Simulator(SCENES["tour"], WALABOT), Stamper("bench", "simulated")
    imager, denoiser, tracker = Imager(ImagingSettings(detect=True)), Denoiser(), Tracker()
    moments = []
    for index in range(22 * SCENE_HZ):
        header, sweep = stamper.stamp(index / SCENE_HZ), simulator.sweep(index / SCENE_HZ)
        image = imager.process(Raw(header=header, array=WALABOT, tones=sweep.tones))
        beside = {"truth": sweep.truth(header, WALABOT), "tracks": tracker.process(image)}
        moments.append(Moment(denoiser.process(image), beside))
    return moments[2 * SCENE_HZ :]


@contextmanager
def publishers() -> Iterator[dict[str, Publisher]]:
    with ExitStack() as stack:
        topics = ("truth", "tracks", "denoised")
        yield {topic: stack.enter_context(Publisher(topic)) for topic in topics}


def send(
    outputs: dict[str, Publisher], moments: list[Moment], sequence: int, rate_hz: float = SCENE_HZ
) -> None:
    frame, beside = moments[sequence % len(moments)]
    header = replace(
        frame.header, sequence=sequence, time_s=sequence / rate_hz, monotonic_ns=time.monotonic_ns()
    )
    for topic, publisher in outputs.items():
        publisher.send(replace(beside.get(topic, frame), header=header))


if __name__ == "__main__":
    moments = scene()
    with publishers() as outputs:
        origin_s = time.monotonic()
        for sequence in count():
            time.sleep(max(0, origin_s + sequence / FEED_HZ - time.monotonic()))
            send(outputs, moments, sequence, FEED_HZ)
