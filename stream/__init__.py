"""The Clearecho library: messages, the bus, recordings, imaging and denoising."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clearecho.stream.bus.subscriber import subscribe
    from clearecho.stream.denoising.loading import load_model
    from clearecho.stream.recording.reader import open_recording

__all__ = ["load_model", "open_recording", "subscribe"]

_HOMES = {
    "load_model": "denoising.loading",
    "open_recording": "recording.reader",
    "subscribe": "bus.subscriber",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that a process pays only for the parts that it needs.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
