"""The job on ezmsg: four units, each in its own process, joined by shared memory."""

import asyncio
import time

import ezmsg.core as ez

from bench.peers import stages
from bench.peers.ledger import IN_FLIGHT, Ledger


class Source(ez.Unit):
    OUTPUT = ez.OutputStream(tuple, num_buffers=2 * IN_FLIGHT)

    @ez.publisher(OUTPUT)
    async def send(self):
        ledger, index = Ledger(), 0
        for due_s, tones in ledger.schedule():
            if due_s:
                await asyncio.sleep(due_s - time.monotonic())
            if tones is not None:
                ledger.sent(index)
                yield self.OUTPUT, (index, tones)
                index += 1
        raise ez.NormalTermination


class Imager(ez.Unit):
    INPUT = ez.InputStream(tuple)
    OUTPUT = ez.OutputStream(tuple, num_buffers=2 * IN_FLIGHT)

    async def initialize(self):
        self.stage = stages.imager()

    @ez.subscriber(INPUT)
    @ez.publisher(OUTPUT)
    async def process(self, message):
        yield self.OUTPUT, (message[0], self.stage(message[1]))


class Denoiser(Imager):
    async def initialize(self):
        self.stage = stages.denoiser()


class Subscriber(ez.Unit):
    INPUT = ez.InputStream(tuple)

    async def initialize(self):
        self.ledger = Ledger()

    @ez.subscriber(INPUT)
    async def receive(self, message):
        self.ledger.received(*message)


if __name__ == "__main__":
    units = [Source(), Imager(), Denoiser(), Subscriber()]
    ez.run(
        {type(unit).__name__: unit for unit in units},
        connections=[(units[k].OUTPUT, units[k + 1].INPUT) for k in range(3)],
        process_components=units,
    )
