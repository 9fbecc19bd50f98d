"""Finds the vendor's WalabotAPI, of generation 1.0 or 1.2, and sets it up."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from clearecho.hw.walabot.errors import SensorError, Stage
from clearecho.hw.walabot.settings import DeviceSettings

MODULE = "WalabotAPI"
WINDOWS_SDK = Path("C:/Program Files/Walabot/WalabotSDK")
# Below the SDK's folder, or below /usr on Linux.
MODULE_PLACES = (f"{MODULE}.py", f"python/{MODULE}.py", f"share/walabot/python/{MODULE}.py")
LIBRARY_PLACES = {
    "win32": ("bin/WalabotAPI.dll", "bin/x64/WalabotAPIWindows.dll"),
    "linux": ("lib/walabot/libWalabotAPI.so", "lib/libWalabotAPI.so"),
}


def find_module(settings: DeviceSettings) -> Path:
    root = settings.sdk or (WINDOWS_SDK if sys.platform == "win32" else Path("/usr"))
    places = [root, *(root / place for place in MODULE_PLACES)]
    if not settings.sdk and (spec := importlib.util.find_spec(MODULE)) and spec.origin:
        places.append(Path(spec.origin))
    if found := next((place for place in places if place.is_file()), None):
        return found.absolute()
    if settings.sdk:
        raise SensorError("sdk", f"There is no {MODULE}.py at {root}.", "Correct --sdk.")
    raise SensorError(
        "sdk",
        "The Walabot SDK is not installed.",
        "It has no macOS build: capture on Linux."
        if sys.platform == "darwin"
        else "Install it from the vendor, Vayyar, or say where it is with --sdk.",
    )


def find_library(module: Path, settings: DeviceSettings) -> Path | None:
    """The library that was installed with the module. None leaves the choice to the module."""
    places = LIBRARY_PLACES.get(sys.platform, ())
    beside = (root / place for root in module.parents[:4] for place in places)
    return settings.library or next(filter(Path.is_file, beside), None)


@contextmanager
def calling(stage: Stage, cause: str, fix: str) -> Iterator[None]:
    """Around calls into the SDK, whose generations each raise in their own ways."""
    try:
        yield
    except SensorError:
        raise
    except Exception as error:
        # 1.0 looks up an error's name in a table that does not have them all.
        said = f"error code {error}" if isinstance(error, KeyError) else str(error)
        if "Internal error: Type 1" in said:
            stage, fix = "library", "SDK 1.2.2 is known for this on Linux. Install SDK 1.0.35."
        raise SensorError(stage, f"{cause} ({' '.join(said.split())[:300]}).", fix) from error


def load(settings: DeviceSettings) -> Any:
    """The SDK's module, ready to connect. A process can do this only once."""
    path = find_module(settings)
    with calling(
        "sdk", f"{path} does not load", "Install the Walabot SDK again, or correct --sdk."
    ):
        spec = importlib.util.spec_from_file_location(MODULE, path)
        if not (spec and spec.loader):
            raise ImportError("it is not a Python file")
        api = sys.modules[MODULE] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(api)
        init = api.Init
    with calling(
        "library",
        "The SDK's library does not load",
        "Name it with --sdk-library. If it needs other libraries, list their folder in a file "
        "in /etc/ld.so.conf.d and run `sudo ldconfig`. It and Python must both be 32 or 64 bit.",
    ):
        try:
            init(str(settings.library.absolute())) if settings.library else init()
        except ValueError:  # it is not where the module expects it
            if not (library := find_library(path, settings)):
                raise
            init(str(library))
    with calling(
        "library",
        "The SDK does not start",
        "Check that you may write in its settings folder, /var/lib/walabot on Linux.",
    ):
        api.Initialize() if generation(api) == "1.2" else api.SetSettingsFolder()
    return api


def generation(api: Any) -> str:
    return "1.2" if hasattr(api, "Initialize") else "1.0"
