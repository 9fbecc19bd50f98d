"""A Walabot that cannot hang or crash its caller, because a worker process holds the SDK."""

import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec
import numpy as np

from clearecho.hw.walabot import sdk, worker
from clearecho.hw.walabot.device import DeviceInfo
from clearecho.hw.walabot.errors import REPLUG, SensorError
from clearecho.hw.walabot.reading import Traces
from clearecho.hw.walabot.settings import DeviceSettings
from clearecho.stream.messages import Tones

CONNECT_TIMEOUTS = 10  # connecting may take as long as this many hung scans
WAKE_S = 0.1


class _CrashError(SensorError):
    pass


class Sensor:
    """Connects at once. Every failure is a `SensorError`, after which it is closed.

    Every wait ends with an `InterruptedError` once `stopped()` is true.
    """

    def __init__(
        self, settings: DeviceSettings, stopped: Callable[[], bool] = lambda: False
    ) -> None:
        sdk.find_module(settings)  # so that a missing SDK is told at once
        self._settings, self._stopped = settings, stopped
        try:
            self.info = self._connect(worker.CONNECT)
        except _CrashError:  # perhaps by our direct call, if this library's signature differs
            self.info = self._connect(worker.CONNECT_PLAINLY)

    def _connect(self, request: bytes) -> DeviceInfo:
        argument = msgspec.json.encode(self._settings, enc_hook=str).decode()
        self._reader = ThreadPoolExecutor(1)  # a pipe has no read with a timeout on Windows
        self._worker = subprocess.Popen(
            [sys.executable, "-P", "-m", worker.__name__, argument],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        answer = self._ask(request, CONNECT_TIMEOUTS * self._settings.timeout_s)
        return msgspec.json.decode(answer, type=DeviceInfo)

    def tones(self) -> Tones:
        """Scan, and return (pairs, tones)."""
        answer = self._ask(worker.TONES, self._settings.timeout_s)
        return np.frombuffer(answer, np.complex64).reshape(-1, self.info.array.band.count)

    def traces(self) -> Traces:
        """Scan, and return (pairs, samples) just as the vendor's wrapper gives them."""
        answer = self._ask(worker.TRACES, CONNECT_TIMEOUTS * self._settings.timeout_s)
        return np.frombuffer(answer, np.float64).reshape(-1, self.info.samples)

    def _ask(self, request: bytes, timeout_s: float) -> bytes:
        answer = self._reader.submit(self._exchange, request)
        try:
            # Counted in waits, not by the clock, so that being suspended is not taken for a hang.
            for _ in range(max(1, round(timeout_s / WAKE_S))):
                with suppress(TimeoutError):
                    return answer.result(WAKE_S)
                if self._stopped():
                    raise InterruptedError
            raise SensorError("scan", f"The SDK has not answered for {timeout_s:g} s.", REPLUG)
        except BaseException:
            self.close()
            raise

    def _exchange(self, request: bytes) -> bytes:
        requests, answers = self._worker.stdin, self._worker.stdout
        assert requests
        assert answers
        with suppress(OSError):  # if it has died, the read tells us
            requests.write(request)
            requests.flush()
        if len(head := answers.read(worker.HEAD.size)) == worker.HEAD.size:
            worked, length = worker.HEAD.unpack(head)
            if len(data := answers.read(length)) == length:
                if not worked:
                    raise SensorError(*msgspec.json.decode(data))
                return data
        raise _CrashError("scan", f"The SDK crashed, with status {self._worker.wait()}.", REPLUG)

    def close(self) -> None:
        """Release the device, and wait until it is free."""
        assert self._worker.stdin
        assert self._worker.stdout
        with suppress(OSError):
            self._worker.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._worker.wait(2 * worker.RELEASE_S)
        self._worker.kill()
        self._reader.shutdown()
        self._worker.stdout.close()
        self._worker.wait()

    def __enter__(self) -> "Sensor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
