"""A stand-in for the Walabot SDK: a C library with the vendor's signatures, and its wrapper.

`StandIn` lays both out as the vendor's package does below /usr. The unit on its imaginary USB
port is fed by the simulator, and is steered through files, so it works across processes.
"""

import json
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
LIBRARIES = {"1.0": "lib/libWalabotAPI.so", "1.2": "lib/walabot/libWalabotAPI.so"}
UID = "STANDIN-0042"


def build(folder, generation):
    library = folder / f"standin-{generation}.so"
    flags = ["-shared", "-fPIC", "-O2", "-Wall", "-Werror", f"-DNEW={int(generation == '1.2')}"]
    subprocess.run(["cc", *flags, HERE / "library.c", "-o", library], check=True)
    return library


class StandIn:
    def __init__(self, root, generation, library):
        self.root, self.library = root, root / LIBRARIES[generation]
        self.module = root / "share/walabot/python/WalabotAPI.py"
        for source, target in ((library, self.library), (HERE / "WalabotAPI.py", self.module)):
            target.parent.mkdir(parents=True)
            shutil.copy(source, target)
        shutil.copy(HERE / "unit.py", self.module.with_name("unit.py"))
        self._unit = {"generation": generation}
        self.set()

    def set(self, **unit):
        """Change the unit or its room. `unit.py` lists the keys."""
        self._unit |= unit
        (self.root / "next.json").write_text(json.dumps(self._unit))
        (self.root / "next.json").replace(self.root / "unit.json")

    def inject(self, fault):
        """Start one of the faults that `library.c` lists."""
        (self.root / fault).touch()

    def cure(self, fault):
        (self.root / fault).unlink()

    @property
    def calls(self):
        """The calls that changed the library's state, and any that came out of order."""
        log = self.root / "calls.log"
        return log.read_text().splitlines() if log.exists() else []
