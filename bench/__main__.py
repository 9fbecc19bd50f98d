"""`python -m bench [NAME...]` runs the named benchmarks, or all of them."""

import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from clearecho.nodes.start import use_one_blas_thread

UNLESS_NAMED = {
    "__main__",
    "timing",
    "bare_chain",
    "viewer_feed",
    "soak",
    "real_sites",
    "denoisers",
    "learning",
}

# Peers get the BLAS kernels made for this processor, whatever the environment asks for.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
use_one_blas_thread()

found = {
    module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])
} - UNLESS_NAMED
for name in sys.argv[1:] or sorted(found):
    print(f"\n== {name} ==", flush=True)
    import_module(f"bench.{name}").run()
