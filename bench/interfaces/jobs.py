"""What users call, each with its input and its floor.

A floor is the reading, writing and arithmetic that the job cannot do without, each by the
quickest library call or kernel at hand. Unless a job is about the Walabot or the shipped model,
its array, sizes and network are ones that nothing was tuned to.
"""

import os
import time
import zlib
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.fft
import zmq
from PIL import Image
from PIL.GifImagePlugin import getdata

from bench import imaging
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream import load_model, open_recording, subscribe
from clearecho.stream.arrays import WALABOT, Band, RadarArray
from clearecho.stream.bus.publisher import Publisher
from clearecho.stream.codec import encode
from clearecho.stream.denoising.model import Layer, Model, ModelInfo, ModelInput
from clearecho.stream.imaging.imager import ToneImager
from clearecho.stream.messages import Raw, Stamper
from clearecho.stream.recording.writer import RecordingWriter
from clearecho.stream.signatures import transforms
from clearecho.stream.tones import to_traces

RNG = np.random.default_rng(0)
MINUTE = 1800  # frames
SIX_BY_SIX = RadarArray(
    antennas_m=(*((0.018 * x, 0.018 * y) for x in range(-3, 3) for y in range(-3, 3)), (0.0, 0.0)),
    pairs=tuple((37, rx) for rx in range(1, 37)),
    band=Band(start_hz=6e9, step_hz=12.5e6, count=201),
)


class Job(NamedTuple):
    work: str | Callable[[], object]  # a command line, or a call
    floor: Callable[[], object]
    items: int  # frames, images or columns


def sweeps(array: RadarArray, scene: str = "tour") -> list[np.ndarray]:
    simulator = Simulator(SCENES[scene], array)
    return [simulator.sweep(k / 30).tones for k in range(600)]


def recording(array: RadarArray, count: int, scene: str = "tour") -> Raw:
    """Write in.mcap, and return its last frame."""
    stamper = Stamper("bench", "simulated")
    with Path("in.mcap").open("wb") as file, RecordingWriter(file) as writer:
        for index, tones in enumerate(islice(cycle(sweeps(array, scene)), count)):
            writer.write(raw := Raw(header=stamper.stamp(index / 30), array=array, tones=tones))
    return raw


def other_model(shape: tuple[int, int] = (31, 31), activation: str = "relu") -> Model:
    """Write model.npz."""
    sizes = [shape[0] * shape[1], 300, 100, shape[0] * shape[1]]
    layers = [
        Layer.rounded(RNG.normal(0, a**-0.5, (a, b)), np.zeros(b)) for a, b in pairwise(sizes)
    ]
    info = ModelInfo(input=ModelInput(shape=shape), activation=activation, training="random")
    with Path("model.npz").open("wb") as file:
        Model(info=info, layers=tuple(layers)).save(file)
    return load_model("model.npz")


def read(name: str, *, checked: bool = True) -> None:
    with Path(name).open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            if checked:
                zlib.crc32(block)


def write(like: str, *, synced: bool = False) -> None:
    """As many bytes as that file has, with their checksum."""
    block = bytes(1 << 18)
    with Path("floor").open("wb", buffering=0) as file:
        for _ in range(Path(like).stat().st_size // len(block)):
            file.write(block)
            zlib.crc32(block)
        if synced:
            os.fsync(file.fileno())
    Path("floor").unlink()


def repeat(call: Callable[[], object], count: int) -> None:
    for _ in range(count):
        call()


def products(model: Model, count: int) -> Callable[[], object]:
    """One BLAS product a layer, with its bias and activation."""
    rows = RNG.random((count, len(model.layers[0].levels)), np.float32)
    layers = [(layer.weights, layer.bias) for layer in model.layers]
    activate = np.tanh if model.info.activation == "tanh" else partial(np.maximum, 0)

    def forward() -> np.ndarray:
        x = rows
        for weights, bias in layers:
            x = x @ weights
            x += bias
            x = x.clip(0, 1, out=x) if bias is layers[-1][1] else activate(x, out=x)
        return x

    return forward


def through_the_chain(
    command: str, output: str | None, scale: int, array: RadarArray = SIX_BY_SIX
) -> Job:
    count, shipped = MINUTE * scale, array is WALABOT
    raw, model = recording(array, count), load_model() if shipped else other_model()
    imager, frames = ToneImager(array, imaging.SETTINGS, 0 * raw.tones), model.sequence()
    picture = Image.fromarray(np.zeros((316, 584), np.uint8))

    def floor() -> None:
        read("in.mcap")
        repeat(lambda: frames.step(imager.process(raw).image), count)
        if output == "out.gif":  # which shows every second frame
            repeat(partial(getdata, picture), count // 2)
        if output:
            write(output)

    options = " --model model.npz" * (not shipped) + f" -o {output} --force" * bool(output)
    return Job(f"{command} in.mcap{options}", floor, count)


def reading(work: str | Callable[[], object], scale: int) -> Job:
    recording(SIX_BY_SIX, MINUTE * scale)
    return Job(work, partial(read, "in.mcap"), MINUTE * scale)


def loading(scale: int) -> Job:
    other_model((40 * scale, 50))
    return Job(partial(load_model, "model.npz"), partial(read, "model.npz"), 2000 * scale)


def subscribing(scale: int) -> Job:
    """Both ends are in this process, as are those of the floor's bare sockets."""
    count, raw = MINUTE * scale, recording(SIX_BY_SIX, 1)

    def work() -> None:
        frames = subscribe("raw", policy="every", bus="bench")
        with Publisher("raw", bus="bench") as publisher:
            _pass_on(partial(publisher.send, raw), partial(next, frames), count)
        frames.close()

    def floor() -> None:
        with zmq.Context() as both, both.socket(zmq.PUB) as out, both.socket(zmq.SUB) as source:
            out.bind("ipc://floor")
            source.connect("ipc://floor")
            source.subscribe(b"")
            _pass_on(partial(out.send, encode(raw)), source.recv, count)

    return Job(work, floor, count)


def _pass_on(send: Callable[[], object], receive: Callable[[], object], count: int) -> None:
    time.sleep(0.3)  # for the link to form
    for _ in range(count // 10):
        repeat(send, 10)
        repeat(receive, 10)


def repair(scale: int) -> Job:
    job = reading("repair in.mcap -o out.mcap --force", scale)
    return job._replace(floor=lambda: (read("in.mcap"), write("out.mcap", synced=True)))


def simulate(scale: int) -> Job:
    count, simulator = 600 * scale, Simulator(SCENES["two"], WALABOT)
    command = f"run --source sim --scene two --speed max --headless --frames {count}"
    return Job(command, lambda: repeat(lambda: simulator.sweep(3.0), count), count)


def importing(scale: int) -> Job:
    count = 60 * scale
    traces = [to_traces(tones, WALABOT.band, 8192) for tones in sweeps(WALABOT)[:60]] * scale
    np.savez("in.npz", signals=traces, pairs=WALABOT.pairs, dt=1 / (8192 * WALABOT.band.step_hz))

    def floor() -> None:
        read("in.npz")
        repeat(partial(scipy.fft.rfft, traces[0]), count)
        write("out.mcap", synced=True)

    return Job("import in.npz -o out.mcap --force", floor, count)


def importing_text(scale: int) -> Job:
    Path("in").mkdir()
    traces = to_traces(imaging.TONES, WALABOT.band, 8192)
    np.savetxt("one.csv", traces[:25].T, "%.9e", ",")
    for index in range(10 * scale):
        Path(f"in/{index}.csv").hardlink_to("one.csv")
    names = ",".join(f"{tx}-{rx}" for tx, rx in WALABOT.pairs[:25])
    floor = partial(repeat, partial(np.loadtxt, "one.csv", delimiter=","), 10 * scale)
    return Job(f"import in -o out.mcap --pairs {names} --force", floor, 10 * scale)


def batch(make: Callable[[], Model], scale: int) -> Job:
    count, model = 3000 * scale, make()
    images = RNG.random((count, *model.info.input.shape), np.float32)
    return Job(partial(model.denoise, images), products(model, count), count)


def denoise(options: str, scale: int) -> Job:
    count = 6000 * scale
    np.save("in.npy", RNG.random((count, 31, 31), np.float32) ** 4)
    forward = products(load_model(), count)

    def floor() -> None:
        read("in.npy", checked=False)
        forward()
        write("out.npy")

    return Job(f"denoise in.npy -o out.npy --force {options}", floor, count)


def complex_noise(*shape: int) -> np.ndarray:
    return RNG.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def spectra(columns: np.ndarray, size: int) -> None:
    for block in np.array_split(columns, 1 + len(columns) * size // (1 << 17)):
        np.log10(np.abs(scipy.fft.fft(block, size)))


def doppler(as_command: bool, scale: int) -> Job:
    np.save("in.npy", iq := complex_noise(420_000 * scale))  # ten minutes at 700 Hz
    windows = np.lib.stride_tricks.sliding_window_view(iq, 70)[::17]
    if as_command:
        command = "signature doppler in.npy --rate 700 -o out.npz --force"
        return Job(command, lambda: (spectra(windows, 128), write("out.npz")), len(windows))
    call = partial(transforms.spectrogram, iq, 700)
    return Job(call, partial(spectra, windows, 128), len(windows))


def ranges(scale: int) -> Job:
    np.save("in.npy", tones := complex_noise(12_000 * scale, 250))
    command = "signature range in.npy --rate 20 --step 8e6 -o out.npz --force"
    return Job(command, lambda: (spectra(tones, 500), write("out.npz")), len(tones))


def traces(scale: int) -> Job:
    samples = RNG.standard_normal((6000 * scale, 480), np.float32)
    call = partial(transforms.trace_profiles, samples, 61e-12, 30)
    return Job(call, lambda: [spectra(samples, 480) for _ in range(2)], len(samples))


def pairs(count: int) -> np.ndarray:
    """Write in.npz, of 24×40 images, and return the noisy ones as rows."""
    y, x = (np.linspace(0, 1, side) - RNG.random((count, 1)) for side in (24, 40))
    clean = np.float32(np.exp(-(y[:, :, None] ** 2 + x[:, None] ** 2) / 0.05))
    noisy = 0.6 * clean + 0.4 * RNG.random(clean.shape, np.float32)
    np.savez("in.npz", clean=clean, noisy=noisy)
    return noisy.reshape(count, -1)


def controls(rows: np.ndarray, tested: int) -> None:
    """Ridge regression's two Gram matrices, and the search for the nearest image."""
    known = rows[tested:]
    known.T @ known, known.T @ known.copy(), rows[:tested] @ known.T


def train(scale: int) -> Job:
    rows, epochs = pairs(2000 * scale), 10
    forward = products(other_model((24, 40)), len(rows) * 86 // 100)

    def floor() -> None:
        repeat(forward, 3 * epochs)  # going back costs twice what going forward does
        controls(rows, len(rows) * 7 // 100)

    command = f"train in.npz -o out.npz --hidden 300,100 --epochs {epochs} --force"
    return Job(command, floor, len(rows))


def evaluate(scale: int) -> Job:
    rows = pairs(2000 * scale)
    forward = products(other_model((24, 40)), len(rows) // 2)
    command = "evaluate in.npz --model model.npz"
    return Job(command, lambda: (forward(), controls(rows, len(rows) // 2)), len(rows))


JOBS: dict[str, Callable[[int], Job]] = {
    "process, Walabot": partial(through_the_chain, "process", "out.npz", array=WALABOT),
    "process": partial(through_the_chain, "process", "out.npz"),
    "export .csv": partial(through_the_chain, "export", "out.csv"),
    "export .mcap": partial(through_the_chain, "export", "out.mcap"),
    "export .gif": partial(through_the_chain, "export --end 599", "out.gif"),
    "replay --speed max": partial(through_the_chain, "replay --speed max --headless", None),
    "run --source sim --speed max": simulate,
    "info": partial(reading, "info in.mcap"),
    "open_recording": partial(reading, lambda: deque(open_recording("in.mcap"), maxlen=0)),
    "subscribe": subscribing,
    "load_model": loading,
    "repair": repair,
    "import .npz": importing,
    "import .csv": importing_text,
    "Model.denoise, walabot": partial(batch, load_model),
    "Model.denoise, ReLU": partial(batch, other_model),
    "Model.denoise, tanh, 40×50": partial(batch, partial(other_model, (40, 50), "tanh")),
    "denoise": partial(denoise, ""),
    "denoise --sequence": partial(denoise, "--sequence"),
    "signature doppler": partial(doppler, True),
    "spectrogram": partial(doppler, False),
    "signature range": ranges,
    "trace_profiles": traces,
    "train": train,
    "evaluate": evaluate,
}
