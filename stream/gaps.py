"""Finds the frames that are missing from a stream, by their sequence numbers."""

from clearecho.stream.messages import Header


class GapCounter:
    def __init__(self) -> None:
        self.missing = 0
        self._run_id: str | None = None
        self._next = 0

    def see(self, header: Header, *, arrived: bool = True) -> int:
        """How many frames are missing just before this one, and it too if it has not `arrived`."""
        if header.run_id != self._run_id:
            # Joining late is no gap, and neither is a seek. A restarted source counts from 0.
            joined = self._run_id is None or header.source == "replay"
            self._run_id, self._next = header.run_id, header.sequence if joined else 0
        missing = max(0, header.sequence - self._next + (not arrived))
        self._next = header.sequence + 1
        self.missing += missing
        return missing
