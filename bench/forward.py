"""One frame's forward product on the shipped weights, against numpy, ONNX Runtime and torch."""

from collections.abc import Callable

import numpy as np

from bench.timing import hot, paced, show, verdict
from clearecho.stream import load_model

MODEL = load_model("walabot")
ROWS = np.random.default_rng(0).random((1, len(MODEL.layers[0].weights)), np.float32) ** 4


def kernel() -> Callable[[], np.ndarray]:
    forward, out = MODEL.forward, np.empty((1, len(MODEL.layers[-1].bias)), np.float32)
    return lambda: forward(ROWS, out) or out


def with_numpy(rows: np.ndarray) -> Callable[[], np.ndarray]:
    steps = [(layer.weights, layer.bias, np.empty_like(layer.bias)) for layer in MODEL.layers]
    zero, one = np.float32(0), np.float32(1)
    activate = {"relu": lambda x: np.maximum(x, zero, out=x), "tanh": lambda x: np.tanh(x, out=x)}[
        MODEL.info.activation
    ]

    def forward() -> np.ndarray:
        x = rows[0]
        for weights, bias, out in steps:
            x = np.dot(x, weights, out=out)
            x += bias
            if out is not steps[-1][2]:
                activate(x)
        return np.minimum(np.maximum(x, zero, out=x), one, out=x)

    return forward


def with_onnx(rows: np.ndarray) -> Callable[[], np.ndarray]:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants = [], {"low": np.float32(0), "high": np.float32(1)}
    for k, layer in enumerate(MODEL.layers):
        constants |= {f"w{k}": layer.weights, f"b{k}": layer.bias}
        nodes.append(helper.make_node("Gemm", [f"x{k}", f"w{k}", f"b{k}"], [f"y{k}"]))
        if layer is MODEL.layers[-1]:
            nodes.append(helper.make_node("Clip", [f"y{k}", "low", "high"], ["out"]))
        else:
            nodes.append(helper.make_node(MODEL.info.activation.title(), [f"y{k}"], [f"x{k + 1}"]))
    out = np.empty((1, len(MODEL.layers[-1].bias)), np.float32)
    graph = helper.make_graph(
        nodes,
        "forward",
        [helper.make_tensor_value_info("x0", TensorProto.FLOAT, rows.shape)],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, out.shape)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    binding = session.io_binding()
    binding.bind_cpu_input("x0", rows)
    binding.bind_output("out", "cpu", 0, np.float32, out.shape, out.ctypes.data)
    return lambda: session.run_with_iobinding(binding) or out


def with_torch(rows: np.ndarray) -> Callable[[], np.ndarray]:
    import torch

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    steps = [(torch.tensor(layer.weights), torch.tensor(layer.bias)) for layer in MODEL.layers]
    given, activate = torch.from_numpy(rows), getattr(torch, f"{MODEL.info.activation}_")

    def forward() -> np.ndarray:
        x = given
        for weights, bias in steps[:-1]:
            x = activate(torch.addmm(bias, x, weights))
        return torch.addmm(steps[-1][1], x, steps[-1][0]).clamp_(0, 1).numpy()

    return forward


def run() -> None:
    peers = {"numpy": with_numpy, "ONNX Runtime": with_onnx, "torch": with_torch}
    contenders = {name: make(ROWS) for name, make in peers.items()} | {"clearecho": kernel()}
    for forward in contenders.values():
        assert np.abs(forward() - contenders["numpy"]()).max() < 1e-3
    for how, times in (("back to back", hot(contenders)), ("at 100 Hz", paced(contenders))):
        show(times)
        ratio = min(times[name] for name in peers) / times["clearecho"]
        verdict(f"times as fast as the best peer, {how}", ratio, at_least=2)
