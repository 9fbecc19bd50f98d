"""The FDTD solver's speed against gprMax's, and its distance from closed forms.

gprMax is GPL, so it gets an environment of its own, under build/, and runs only as a program.
"""

import re
import statistics
import subprocess
import tempfile
import time
import venv
from pathlib import Path

import numpy as np

from bench.timing import verdict
from clearecho.lab.walls import checks
from clearecho.lab.walls.plan import Material
from clearecho.lab.walls.sources import Pulse
from clearecho.lab.walls.yee import CELL_BYTES, Grid

GPRMAX, PYTHON = "gprMax==4.0.2", Path(__file__).parents[1] / "build/gprmax/bin/python"
SIDE, LARGE_SIDE, PML_CELLS, ROUNDS = 800, 6000, 20, 3
# Both solve this: cells of 1 cm, a lossy wall of 20 cm, and single precision.
MODEL = """#domain_mode: TM
#domain: 8 8 inf
#dx_dy_dz: 0.01 0.01 0.01
#time_window: {steps}
#pml_cells: 20 20 0 20 20 0
#omp_threads: {threads}
#material: 4 0.05 1 0 wall
#box: 0 5 0 8 5.2 inf wall
#waveform: ricker 1 0.5e9 pulse
#hertzian_dipole: z 4 4 0 pulse
#rx: 4 6 0
"""


def gprmax_rate(threads: int, steps: int = 300) -> float:
    """Cells a second, by gprMax's own clock around its time loop."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "wall.in")
        model.write_text(MODEL.format(steps=steps, threads=threads))
        command = [PYTHON, "-m", "gprMax", model, "--hide-progress-bars"]
        log = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return SIDE**2 * steps / float(re.findall(r"Time taken: ([\d.]+) second", log)[0])


def our_grid(side: int) -> Grid:
    wall = np.zeros((side, side), np.float32)
    wall[side * 5 // 8 :][:20] = 1
    return Grid(1 + 3 * wall, 0.05 * wall, 0.01, PML_CELLS)


def our_rate(grid: Grid, threads: int) -> float:
    side = grid.shape[0]
    current_a = np.sin(0.2 * np.arange(2 * 10**9 // side**2 // 16 * 16))
    probe = range(side * 3 // 4, side * 3 // 4 + 1), range(side // 2, side // 2 + 1)
    start_s = time.perf_counter()
    grid.advance((side // 2, side // 2), current_a, probe, threads=threads)
    return side**2 * len(current_a) / (time.perf_counter() - start_s)


def install_gprmax() -> None:
    if not PYTHON.exists():
        venv.create(PYTHON.parents[1], with_pip=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", GPRMAX], check=True)


def speed() -> None:
    small, large = our_grid(SIDE), our_grid(LARGE_SIDE)
    small.advance((1, 1), np.zeros(1))  # compiles
    for threads in (1, 2):
        rounds = [
            (gprmax_rate(threads), our_rate(small, threads), our_rate(large, threads))
            for _ in range(ROUNDS)
        ]
        theirs, ours, ours_large = (statistics.median(r) / 1e6 for r in zip(*rounds, strict=True))
        print(
            f"  {threads} thread(s), million cells/s: gprMax {theirs:,.0f}, ours {ours:,.0f}, ours "
            f"on {LARGE_SIDE}² ({LARGE_SIDE**2 * CELL_BYTES / 1e6:.0f} MB) {ours_large:,.0f}"
        )
        verdict("times gprMax", ours / theirs, at_least=8)
        verdict("share kept on the large grid", ours_large / ours, at_least=0.5)


def accuracy() -> None:
    for cells in (10, 20, 40, 80):
        free, slab = checks.free_space_error(checks.STEADY, cells), checks.slab_error(cells)
        print(
            f"  {cells} cells a wavelength: free space {free[0]:.1%} and {free[1]:.3f} rad, "
            f"lossy slab {slab[0]:.1%} and {slab[1]:.3f} rad, "
            f"image source {checks.conducting_wall_error(1e5, cells)[0]:.1%}"
        )
    verdict("PML echo, dB", checks.pml_echo_db(Pulse(carrier_hz=2.4e9)), at_most=-50)
    for material in (Material(spread=0.05), Material(), Material(conductivity_s_per_m=100)):
        ratios = checks.random_wall_ratios(material, runs=100)
        print("  {}, over Monte Carlo: power {:.3f}, deviation {:.2f}".format(material, *ratios))


def run() -> None:
    install_gprmax()
    speed()
    accuracy()
