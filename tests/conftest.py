import contextlib
import os
import shutil
import subprocess
import tempfile

import psutil
import pytest
from hypothesis import settings

import standin
from clearecho.nodes.viewer import QT_PACKAGES
from support import CLEARECHO, NO_SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_configure():
    # Tests run side by side. A thread that spins while its partner waits for a core would make
    # training many times slower.
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, only the absence of ../shared excuses a test."""
    report = yield
    if os.environ.get("CI") == "true" and report.skipped and NO_SHARED not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def private_bus(monkeypatch):
    """Keep each test's sockets, and its windows, apart from the user's and the other tests'."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # tmp_path is too long for sockets
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        monkeypatch.setenv("XDG_CONFIG_HOME", folder)  # where calibrations are kept
        monkeypatch.setenv("CLEARECHO_CACHE", folder)
        for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
            monkeypatch.delenv(name, raising=False)
        yield


@pytest.fixture
def start():
    """Start `clearecho ARGS` in the background. Whatever is left is killed after the test."""
    processes = []

    def start(*args, prefix=(), **kwargs):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(psutil.Popen([*prefix, *CLEARECHO, *map(str, args)], **pipes | kwargs))
        return processes[-1]

    yield start
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                member.kill()
        process.wait()


@pytest.fixture(scope="session")
def x_server():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip(f"needs the system packages xvfb xdotool {QT_PACKAGES}")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x720x24"]
    with subprocess.Popen([*command, "-noreset"], stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture
def display(x_server, private_bus, monkeypatch):
    """A real X display for the processes that the test starts."""
    monkeypatch.setenv("DISPLAY", x_server)
    return x_server


@pytest.fixture(scope="session")
def standin_libraries(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs the system packages gcc libc6-dev")
    folder = tmp_path_factory.mktemp("standin")
    return {generation: standin.build(folder, generation) for generation in standin.LIBRARIES}


@pytest.fixture
def sdk(request, standin_libraries, tmp_path):
    """The stand-in SDK, installed in `sdk.root`. Parametrize it indirectly for generation 1.0."""
    generation = getattr(request, "param", "1.2")
    return standin.StandIn(tmp_path / "sdk", generation, standin_libraries[generation])
