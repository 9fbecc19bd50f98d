"""A stand-in for the vendor's wrapper, with its interface, in either generation."""

import ctypes
import runpy
from collections import namedtuple
from pathlib import Path

_unit = runpy.run_path(Path(__file__).with_name("unit.py"))["Unit"](Path(__file__).parents[3])
_NEW = _unit.state["generation"] == "1.2"
_NAMES = {
    7: "WALABOT_ERR_INVALID_TXRX_PAIR",
    11: "WALABOT_ERR_NO_DATA",
    12: "WALABOT_ERR_USB_READ_FAILURE",
    17: "WALABOT_DD_ERR_USB_DEVICE_WENT_DOWN",
    19: "WALABOT_INSTRUMENT_NOT_FOUND",
    22: "WALABOT_INVALID_PROFILE",
    24: "WALABOT_ERR_GENERAL",
}

PROF_SHORT_RANGE_IMAGING, PROF_SENSOR, PROF_SENSOR_NARROW = 0x10000, 0x20000, 0x20001
STATUS_SCANNING, STATUS_CALIBRATING = (4, 5) if _NEW else (3, 4)
AntennaPair = namedtuple("AntennaPair", "txAntenna rxAntenna")
_wlbt = None


class WalabotError(Exception):
    def __init__(self, message, code, *extended):
        super().__init__(message)
        self.code = code


def _call(name, *arguments):
    if code := _wlbt[f"Walabot_{name}"](*arguments):
        if _NEW:
            raise WalabotError(_wlbt.Walabot_GetErrorString().decode(), code)
        raise WalabotError(_NAMES[code], code, 0)


def _plain(name, *arguments):
    return lambda: _call(name, *arguments)


def Init(libPath=_unit.root / "not/where/the/library/is.so"):
    global _wlbt
    if not Path(libPath).exists():
        raise ValueError("No library at", str(libPath))
    _wlbt = ctypes.CDLL(libPath)
    _wlbt.Walabot_GetErrorString.restype = _wlbt.Walabot_GetVersion.restype = ctypes.c_char_p
    _wlbt.StandIn_Attach(bytes(_unit.root), _unit.feeder)


if _NEW:
    Initialize, Clean = _plain("Initialize", b""), _plain("Clean")
else:
    SetSettingsFolder = _plain("SetSettingsFolder", b"")
ConnectAny, Disconnect = _plain("ConnectAny"), _plain("Disconnect")
Start, Stop, Trigger = _plain("Start"), _plain("Stop"), _plain("Trigger")


def Connect(uid):
    _call("Connect", str.encode(uid))


def SetProfile(profile):
    _call("SetProfile", profile)


def GetVersion():
    return _wlbt.Walabot_GetVersion()


def GetInstrumentsList():
    names = ctypes.create_string_buffer(256)
    _call("GetInstrumentsList", len(names), names)
    return names.value


def GetStatus():
    status, percent = ctypes.c_int(), ctypes.c_double()
    _call("GetStatus", ctypes.byref(status), ctypes.byref(percent))
    return status.value, percent.value


def GetAntennaPairs():
    numbers, count = ctypes.POINTER(ctypes.c_int)(), ctypes.c_int()
    _call("GetAntennaPairs", ctypes.byref(numbers), ctypes.byref(count))
    return [AntennaPair(*numbers[2 * at : 2 * at + 2]) for at in range(count.value)]


def GetSignal(pair):
    arrays, count = [ctypes.POINTER(ctypes.c_double)() for _ in range(2)], ctypes.c_int()
    _call("GetSignal", pair.txAntenna, pair.rxAntenna, *map(ctypes.byref, (*arrays, count)))
    # Value by value, because that is what makes the vendor's wrapper slow.
    signal, times = ([array[at] for at in range(count.value)] for array in arrays)
    if scale := _unit.state.get("wrapper_scale"):
        signal = [value * scale for value in signal]
    return signal, times
