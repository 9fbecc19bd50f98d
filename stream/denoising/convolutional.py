"""A convolutional model: one ONNX file that describes itself, run by ONNX Runtime.

ONNX can name other files and foreign operators. So a model is read as bytes, checked against a
short list of plain operators, and only its graph reaches the runtime.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from clearecho.stream.denoising.model import AnyModel, ModelInput, stored_version
from clearecho.stream.errors import UserError, needs_extra
from clearecho.stream.messages import Floats
from clearecho.stream.signatures.settings import SignatureSettings

with needs_extra("onnx"):
    import onnx
    import onnxruntime
    from google.protobuf.message import DecodeError

FORMAT_VERSION = 1
METADATA_KEY = "clearecho"
MAX_BYTES = 1 << 29
MAX_VALUES = 1 << 28  # in all the tensors of one frame together
OPERATORS = {
    *("Add", "Sub", "Mul", "Relu", "Sigmoid", "Clip", "Identity", "Constant", "Concat", "Slice"),
    *("Conv", "BatchNormalization", "GlobalAveragePool", "Resize", "DepthToSpace"),
}


class ConvolutionalInfo(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format_version: int = FORMAT_VERSION
    input: ModelInput
    picture: SignatureSettings | None = None  # how a signature node makes that input, if known
    training: str  # how it was made, for people to read


@dataclass(frozen=True, kw_only=True)
class ConvolutionalModel(AnyModel):
    """`graph` takes (1, 1, height, width) to the same. It keeps no history of frames."""

    info: ConvolutionalInfo
    graph: onnx.ModelProto

    @cached_property
    def _bound(self) -> tuple[Floats, Floats, Callable[[], object]]:
        """The input, the output and the call, bound once: between frames the caches go cold."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a frame is too small to share out
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        session = onnxruntime.InferenceSession(
            self.graph.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        binding, (given, made) = session.io_binding(), np.zeros((2, *self.info.input.shape), "f4")
        for bind, (end,), buffer in (
            (binding.bind_input, session.get_inputs(), given),
            (binding.bind_output, session.get_outputs(), made),
        ):
            bind(end.name, "cpu", 0, np.float32, (1, 1, *buffer.shape), buffer.ctypes.data)
        return given, made, partial(session.run_with_iobinding, binding)

    def step(
        self, image: Floats, range_m: Floats | None = None, scale: float = 0.0, time_s: float = 0.0
    ) -> Floats:
        """One image of the model's shape. Not thread safe."""
        given, made, run = self._bound
        given[:] = image
        run()
        return np.fmin(np.fmax(made, 0), 1)  # unlike `clip`, these drop a NaN

    def denoise(self, images: ArrayLike) -> Floats:
        given = self.checked(images)
        each = given.reshape(-1, *given.shape[-2:])
        return np.reshape([self.step(image) for image in each], given.shape)

    def sequence(self) -> "ConvolutionalModel":
        return self

    def reset(self) -> None:
        """Each frame stands alone, so there is nothing to forget."""

    def save(self, file: IO[bytes]) -> None:
        described = _bare(self.graph)
        described.metadata_props.add(key=METADATA_KEY, value=msgspec.json.encode(self.info))
        file.write(described.SerializeToString())


def read_convolutional(path: Path) -> ConvolutionalModel:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for an ONNX model.")
    try:
        stored = onnx.ModelProto.FromString(path.read_bytes())
        text = {entry.key: entry.value for entry in stored.metadata_props}.get(METADATA_KEY)
        if text is None:
            raise ValueError("it does not say what it was trained for")
        version = stored_version(text)
        if version != FORMAT_VERSION:
            raise UserError(
                f"{path} has ONNX model format {version}, and this release reads format "
                f"{FORMAT_VERSION}. Upgrade Clearecho."
            )
        info = msgspec.json.decode(text, type=ConvolutionalInfo)
        _check_plain(stored)
        model = ConvolutionalModel(info=info, graph=_bare(stored), name=path.name)
        _check_runs(model)
    except (DecodeError, ValueError) as error:
        cause = "it is damaged or cut short" if isinstance(error, DecodeError) else error
        raise UserError(
            f"{path} is not a Clearecho model: {cause}. Make one with `clearecho learn` or `train`."
        ) from error
    return model


def _bare(model: onnx.ModelProto) -> onnx.ModelProto:
    """With no functions, and no metadata, from which the runtime can take settings."""
    return onnx.ModelProto(
        ir_version=model.ir_version, opset_import=model.opset_import, graph=model.graph
    )


def _check_plain(model: onnx.ModelProto) -> None:
    graph, kinds = model.graph, onnx.AttributeProto
    tensors = list(graph.initializer)
    if any(opset.domain for opset in model.opset_import) or graph.sparse_initializer:
        raise ValueError("it uses an extension of ONNX")
    for node in graph.node:
        if node.domain or node.op_type not in OPERATORS:
            raise ValueError(f"it uses the operator {node.op_type[:40]!r}, which is not allowed")
        for attribute in node.attribute:
            if attribute.type not in (
                kinds.INT,
                kinds.INTS,
                kinds.FLOAT,
                kinds.STRING,
                kinds.TENSOR,
            ):
                raise ValueError(f"a {node.op_type} in it has a setting that is not allowed")
            tensors.append(attribute.t)
    if any(tensor.data_location or tensor.external_data for tensor in tensors):
        raise ValueError("it keeps weights in another file")


def _check_runs(model: ConvolutionalModel) -> None:
    """Every size must be known beforehand, so that a small file cannot ask for all the memory."""
    shape = model.info.input.shape
    untold = _bare(model.graph)  # sizes are worked out, not taken on trust
    del untold.graph.value_info[:]
    for output in untold.graph.output:
        output.type.tensor_type.ClearField("shape")
    try:
        graph = onnx.shape_inference.infer_shapes(untold, strict_mode=True).graph
    except Exception as error:  # onnx has no common class for its errors, and nor has the runtime
        raise ValueError("its layers do not fit together") from error
    ends = [*graph.input, *graph.output]
    sizes = {
        value.name: [side.dim_value for side in value.type.tensor_type.shape.dim]
        for value in (*ends, *graph.value_info)
        if value.type.tensor_type.HasField("shape")
    }
    floats = all(end.type.tensor_type.elem_type == onnx.TensorProto.FLOAT for end in ends)
    if [sizes.get(end.name) for end in ends] != [[1, 1, *shape]] * 2 or not floats:
        raise ValueError("it does not take one {}×{} image to another".format(*shape))
    made = [sizes.get(name, [0]) for node in graph.node for name in node.output]
    if any(side < 1 for size in made for side in size) or sum(map(math.prod, made)) > MAX_VALUES:
        raise ValueError(f"its layers are not of fixed sizes, with {MAX_VALUES:,} values at most")
    try:
        model.step(np.zeros(shape, np.float32))
    except Exception as error:
        raise ValueError("ONNX Runtime cannot run it") from error
