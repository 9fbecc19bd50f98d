"""The process that holds the SDK: `python -m clearecho.hw.walabot.worker JSON`.

A call into the SDK may hang or crash, and only the end of its process cures that. So the SDK
gets a process of its own. It reads one-byte requests on stdin, and answers each on stdout with
a status, a length and the bytes. When stdin closes, it releases the device and ends.
"""

import os
import queue
import signal
import struct
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from clearecho.hw.walabot.errors import SensorError
from clearecho.hw.walabot.settings import DeviceSettings

CONNECT, CONNECT_PLAINLY, TONES, TRACES = b"c", b"p", b"t", b"r"
HEAD = struct.Struct("<?I")  # whether it worked, and how many bytes follow
RELEASE_S = 1.0  # a release that takes longer has hung, and the system frees the device instead


def _listen(requests: "queue.SimpleQueue[bytes]") -> None:
    while request := os.read(0, 1):
        requests.put(request)
    requests.put(b"")
    time.sleep(RELEASE_S)
    os._exit(1)


def main() -> None:
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    # A service manager signals every process at once. Our parent then closes stdin, in order.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the SDK prints must not get among the answers

    def answer(worked: bool, data: bytes) -> None:
        answers.write(HEAD.pack(worked, len(data)) + data)
        answers.flush()

    from clearecho.hw.walabot.device import Device

    settings = msgspec.json.decode(sys.argv[1], type=DeviceSettings, dec_hook=lambda _, p: Path(p))
    with suppress(BrokenPipeError), ExitStack() as releases:
        try:
            if not (request := requests.get()):
                return
            device = Device(settings, releases, direct=request == CONNECT)
            answer(True, msgspec.json.encode(device.info))
            while request := requests.get():
                answer(True, (device.tones() if request == TONES else device.traces()).tobytes())
        except SensorError as error:
            answer(False, msgspec.json.encode((error.stage, error.cause, error.fix)))


if __name__ == "__main__":
    main()
    os._exit(0)  # the SDK's own threads could hold up a normal exit
