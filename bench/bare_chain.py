"""One of four pyzmq processes that pass a 45 KB frame along and compute nothing."""

import statistics
import struct
import sys
import time

import zmq

FRAME_BYTES = 45_000
LAST = 3


def main(folder: str, stage: int, frames: int, rate_hz: float) -> None:
    context = zmq.Context()
    if stage < LAST:
        output = context.socket(zmq.XPUB)
        output.bind(f"ipc://{folder}/{stage}")
        output.recv()
    if stage == 0:
        body, start = bytes(FRAME_BYTES), time.monotonic()
        for index in range(frames):
            time.sleep(max(0.0, start + index / rate_hz - time.monotonic()))
            output.send(struct.pack("d", time.monotonic()) + body)
    else:
        source = context.socket(zmq.SUB)
        source.connect(f"ipc://{folder}/{stage - 1}")
        source.subscribe(b"")
        latencies = []
        for _ in range(frames):
            data = source.recv()
            if stage < LAST:
                output.send(data)
            else:
                latencies.append(time.monotonic() - struct.unpack_from("d", data)[0])
        if latencies:
            print(statistics.median(latencies))
    context.destroy(linger=1000)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
