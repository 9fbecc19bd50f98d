"""What Linux knows of Walabots on USB, whatever the SDK says."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

VAYYAR = "2c9c"  # as in the USB ID Repository
UDEV_RULE = Path(__file__).with_name("70-walabot.rules")


class UsbDevice(NamedTuple):
    product_id: str
    node: Path

    @property
    def permitted(self) -> bool:
        return os.access(self.node, os.R_OK | os.W_OK)

    def holders(self) -> list[int]:
        """The ids of the processes that have it open, among those that we may look into."""
        found = set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if any(link.resolve() == self.node for link in (process / "fd").iterdir()):
                    found.add(int(process.name))
        return sorted(found)


def usb_devices(root: Path = Path("/")) -> list[UsbDevice] | None:
    """Vayyar's devices, or None where the system does not list its USB devices."""
    folder = root / "sys/bus/usb/devices"
    if not folder.is_dir():
        return None
    devices = []
    for entry in sorted(folder.iterdir()):
        with suppress(OSError):  # an interface has no ids, and a device may go meanwhile
            vendor, product, bus, number = (
                (entry / name).read_text().strip()
                for name in ("idVendor", "idProduct", "busnum", "devnum")
            )
            if vendor == VAYYAR:
                node = root / f"dev/bus/usb/{int(bus):03}/{int(number):03}"
                devices.append(UsbDevice(product, node))
    return devices
