"""Talks to a chain's supervisor from a thread, so that the window never waits for an answer."""

import threading
import time
from collections import deque

from clearecho.stream.bus.requests import request
from clearecho.stream.control import Command, GetStatus, Seek, Status
from clearecho.stream.errors import UserError

ASK_S, ASK_AFTER_COMMAND_S = 0.25, 0.06  # a command is answered before the node has obeyed it


class Line:
    def __init__(self, bus: str, connect: str | None) -> None:
        self.status: Status | None = None  # None while no supervisor answers
        self.heard_s = 0.0
        self.refusals: deque[str] = deque(maxlen=1)
        self._bus, self._connect = bus, connect
        self._commands: deque[Command] = deque(maxlen=64)
        self._wake, self._open = threading.Event(), True
        threading.Thread(target=self._work, daemon=True).start()

    def send(self, command: Command) -> None:
        self._commands.append(command)
        self._wake.set()

    def close(self) -> None:
        self._open = False
        self._wake.set()

    def _work(self) -> None:
        commands = self._commands
        while self._open:
            self._wake.clear()
            command = commands.popleft() if commands else GetStatus()
            if isinstance(command, Seek) and commands and isinstance(commands[0], Seek):
                continue  # of a drag along the timeline, only the latest place matters
            try:
                self.status = request(command, bus=self._bus, connect=self._connect)
                self.heard_s = time.monotonic()
            except UserError as error:
                if isinstance(command, GetStatus):
                    self.status = None
                else:
                    self.refusals.append(str(error))
            if not commands:
                self._wake.wait(ASK_S if isinstance(command, GetStatus) else ASK_AFTER_COMMAND_S)
