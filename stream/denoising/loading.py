"""Finds a model, and reads and checks its file, of any released version."""

import math
import os
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from clearecho.stream.codec import is_sane
from clearecho.stream.denoising.model import (
    FORMAT_VERSION,
    AnyModel,
    Layer,
    Model,
    ModelInfo,
    cell_count,
    stored_version,
)
from clearecho.stream.errors import UserError
from clearecho.stream.files import read_npz

MAX_MODEL_BYTES = 1 << 30
SHIPPED_FOLDER = Path(__file__).parent / "models"
SIGNATURE_FOLDER = Path(__file__).parents[1] / "signatures" / "models"  # used only by name


def shipped_models(folder: Path = SHIPPED_FOLDER) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.npz"))}


def is_onnx(path: Path) -> bool:
    """By its contents, which begin with the tag of the field `ir_version`."""
    with path.open("rb") as file:
        return file.read(1) == b"\x08"


def load_model(source: str | os.PathLike[str] = "walabot") -> AnyModel:
    """Load a model file, or a shipped model by the name of its array."""
    path, name = Path(source), Path(source).name
    if not path.is_file():
        shipped = shipped_models() | shipped_models(SIGNATURE_FOLDER)
        if str(source) not in shipped:
            raise UserError(
                f"There is no model {source}. Give a file from `clearecho train`, or one of the "
                f"shipped models: {', '.join(shipped)}."
            )
        path = shipped[name]
    if is_onnx(path):
        from clearecho.stream.denoising.convolutional import read_convolutional

        return read_convolutional(path)
    arrays = read_npz(path, limit_bytes=MAX_MODEL_BYTES)
    try:
        text = arrays.pop("info").tobytes()
        version = stored_version(text)
        if not 1 <= version <= FORMAT_VERSION:
            raise UserError(
                f"{path} has model format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade Clearecho."
            )
        info = replace(msgspec.json.decode(text, type=ModelInfo), format_version=FORMAT_VERSION)
        layers = tuple(
            Layer(
                levels=arrays[f"levels_{k}"], steps=arrays[f"steps_{k}"], bias=arrays[f"bias_{k}"]
            )
            for k in range(max(1, len(arrays) // 3))
        )
        if version == 1 and info.input.history:
            layers = _from_version_1(layers, info.input.shape)
        _check_layers(layers, *info.input.sizes)
    except (KeyError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise UserError(
            f"{path} is not a Clearecho model: {cause}. Make one with `clearecho train`."
        ) from error
    return Model(info=info, layers=layers, name=name)


def _from_version_1(layers: tuple[Layer, ...], shape: tuple[int, int]) -> tuple[Layer, ...]:
    """Its history lacked the last view, ten notes and one gate. At zero, they change nothing."""
    cells = cell_count(shape)
    _check_layers(layers, 7 * cells + 36, math.prod(shape) + 4)
    first, *others = layers
    levels = np.insert(first.levels, [7 * cells] * cells + [len(first.levels)] * 10, 0, axis=0)
    *others, last = Layer(levels=levels, steps=first.steps, bias=first.bias), *others
    return *others, Layer(
        levels=np.pad(last.levels, ((0, 0), (0, 1))),
        steps=np.pad(last.steps, (0, 1)),
        bias=np.pad(last.bias, (0, 1)),
    )


def _check_layers(layers: tuple[Layer, ...], inputs: int, outputs: int) -> None:
    sizes = [inputs, *(layer.bias.size for layer in layers[:-1]), outputs]
    for index, (layer, shape) in enumerate(zip(layers, pairwise(sizes), strict=True)):
        found = [(values.dtype, values.shape) for values in vars(layer).values()]
        if found != [(np.int16, shape), (np.float32, shape[1:]), (np.float32, shape[1:])]:
            raise ValueError(f"layer {index} has the wrong shape or type")
        if not (is_sane(layer.steps) and is_sane(layer.bias)):
            raise ValueError(f"layer {index} holds values that are not finite")
