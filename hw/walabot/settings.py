"""Which SDK, which device and which profile."""

from pathlib import Path

from msgspec import Struct

from clearecho.hw.walabot.profiles import ProfileName


class DeviceSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    profile: ProfileName = "sensor"
    uid: str | None = None  # as the SDK lists it; else any device
    sdk: Path | None = None  # WalabotAPI.py, or a folder that holds it; else the usual places
    library: Path | None = None  # libWalabotAPI.so or its DLL; else the usual places
    timeout_s: float = 3.0  # a scan that takes longer has hung
