"""Runs one benchmark case in PyTorch, as a child of bench/main.ts: see bench/child.ts for how the two talk.

Each graph maps to the operators that a PyTorch user would call. On CUDA a case is timed as a replayed CUDA graph.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from child import serve
from cuda_timing import capture, median_gpu_ms
from torch import Tensor

Model = Callable[..., list[Tensor]]
Attributes = dict[str, Any]

DTYPES = {"i8": torch.int8, "i32": torch.int32, "f16": torch.float16, "f32": torch.float32}
WEIGHT_TO_OIHW = {"CONV2D": (0, 3, 1, 2), "DEPTHWISE_CONV2D": (2, 3, 0, 1)}
WARM_UP_SECONDS = 0.4
REPEAT = 100


def in_nchw(function: Callable[..., Tensor], x: Tensor, *arguments: Any) -> Tensor:
    """A contiguous NHWC tensor is a channels_last NCHW one, so neither permutation copies."""
    return function(x.permute(0, 3, 1, 2), *arguments).permute(0, 2, 3, 1)


def convolve(at: Attributes, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    groups = x.shape[3] // weight.shape[1]
    return in_nchw(F.conv2d, x, weight, bias, at["stride"], at["pad"][::2], at["dilation"], groups)


def matmul(at: Attributes, a: Tensor, b: Tensor) -> Tensor:
    if a.is_floating_point():
        return a @ b
    # cuBLAS is several times faster on integer weights that lie column by column, even counting their transposition.
    b = b.mT.contiguous().mT
    products = [torch._int_mm(x, y).sub_(at["aZp"] * y.sum(0, dtype=torch.int32)) for x, y in zip(a, b)]
    return products[0][None] if len(products) == 1 else torch.stack(products)


# These cover what the workloads use, not TOSA in general. PyTorch pads evenly and skips unread rows itself, so the
# trailing padding and the SLICE before a strided convolution fall away.
OPERATORS: dict[str, Callable[..., Tensor]] = {
    "CONV2D": convolve,
    "DEPTHWISE_CONV2D": convolve,
    "MATMUL": matmul,
    "SLICE": lambda _, x: x,
    "MAX_POOL2D": lambda at, x: in_nchw(F.max_pool2d, x, at["kernel"], at["stride"], at["pad"][::2]),
    "AVG_POOL2D": lambda _, x: x.mean((1, 2), keepdim=True),
    "RESIZE": lambda at, x: in_nchw(F.interpolate, x, None, at["scale"][0] / at["scale"][1]),
    "CAST": lambda _, x: x.half(),
    "CLAMP": lambda at, x: x.clamp(at["min"], at["max"]),
    "ADD": lambda _, a, b: a + b,
    "SUB": lambda _, a, b: a - b,
    "MUL": lambda _, a, b: a * b,
    "MAXIMUM": lambda _, a, b: torch.maximum(a, b),
    "ABS": lambda _, x: x.abs(),
    "SIGMOID": lambda _, x: x.sigmoid(),
    "TANH": lambda _, x: x.tanh(),
    "CONCAT": lambda at, *parts: torch.cat(parts, at["axis"]),
    "RESHAPE": lambda at, x: x.reshape(at["shape"]),
    "TRANSPOSE": lambda at, x: x.permute(at["perms"]).contiguous(),
}


class Case:
    """A folder with graph.json, whose nodes name values by number, and the bytes of its inputs and constants."""

    def __init__(self, folder: Path, device: str) -> None:
        self.graph = json.loads((folder / "graph.json").read_text())
        data = bytearray((folder / "constants.bin").read_bytes())
        self.constants = {
            number: self.tensor(number, data[start:end]).to(device) for number, start, end in self.graph["constants"]
        }
        self.inputs = [
            self.tensor(number, bytearray((folder / f"input_{i}.bin").read_bytes())).to(device)
            for i, number in enumerate(self.graph["inputs"])
        ]

    def tensor(self, number: int, data: bytearray) -> Tensor:
        kind = self.graph["types"][number]
        return torch.frombuffer(data, dtype=DTYPES[kind["element"]]).reshape(kind["shape"])


def interpreter(case: Case) -> Model:
    nodes, outputs = case.graph["nodes"], case.graph["outputs"]
    constants = {number: x.item() if x.numel() == 1 else x for number, x in case.constants.items()}
    for node in nodes:
        if node["op"] in WEIGHT_TO_OIHW:
            weight = constants[node["inputs"][1]].permute(WEIGHT_TO_OIHW[node["op"]])
            constants[node["inputs"][1]] = weight.clone(memory_format=torch.channels_last)
    last_use = {number: step for step, node in enumerate(nodes) for number in node["inputs"]}

    def run(*inputs: Tensor) -> list[Tensor]:
        values = {**constants, **dict(zip(case.graph["inputs"], inputs))}
        for step, node in enumerate(nodes):
            operands = [values[number] for number in node["inputs"]]
            values[node["output"]] = OPERATORS[node["op"]](node["attributes"], *operands)
            for number in node["inputs"]:
                if last_use[number] == step and number not in outputs:
                    values[number] = None
        return [values[number] for number in outputs]

    return run


def transformer(case: Case) -> Model:
    """The encoder with PyTorch's own layer norm, attention and GELU in place of their decompositions."""
    batch, _, width = case.inputs[0].shape
    nodes, types = case.graph["nodes"], case.graph["types"]
    heads = next(types[node["output"]]["shape"][0] for node in nodes if node["op"] == "MATMUL") // batch
    linears = [
        (case.constants[node["inputs"][1]].flatten(1), case.constants[node["inputs"][2]])
        for node in nodes
        if node["op"] == "CONV2D"
    ]
    affine = [x.flatten().half() for x in case.constants.values() if x.shape == (1, 1, width)]

    def norm(x: Tensor, index: int) -> Tensor:
        return F.layer_norm(x, (width,), affine[2 * index], affine[2 * index + 1], 1e-6)

    def run(x: Tensor) -> list[Tensor]:
        layers = len(linears) // 4
        for layer in range(layers):
            packed, merge, expand, contract = linears[4 * layer : 4 * layer + 4]
            q, k, v = F.linear(norm(x, 2 * layer), *packed).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
            x = x + F.linear(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2), *merge)
            x = x + F.linear(F.gelu(F.linear(norm(x, 2 * layer + 1), *expand)), *contract)
        return [norm(x, 2 * layers)]

    return run


class Peer:
    """Each public method is a request."""

    def load(self, request: Attributes) -> Attributes:
        """Computes the outputs once, and saves them as NAME_0.bin and so on."""
        folder = Path(request["folder"])
        case = Case(folder, request.get("device", "cuda"))
        has_softmax = any(node["op"] == "EXP" for node in case.graph["nodes"])
        model = (transformer if has_softmax else interpreter)(case)
        self.model = torch.compile(model, dynamic=False) if request["compile"] else model
        self.inputs = case.inputs
        # Other processes share the GPU for now, so cuDNN must not time its algorithms yet. It keeps its choices by
        # this flag too, so it chooses afresh once the flag changes.
        torch.backends.cudnn.deterministic = True
        for i, output in enumerate(self.model(*self.inputs)):
            (folder / f"{request['name']}_{i}.bin").write_bytes(output.contiguous().cpu().numpy().tobytes())
        return {}

    def time(self, request: Attributes) -> Attributes:
        torch.backends.cudnn.deterministic = False
        torch.backends.cudnn.benchmark = True
        graph, _ = capture(lambda: self.model(*self.inputs))
        return {"ms": median_gpu_ms(graph.replay, request.get("repeat", REPEAT), WARM_UP_SECONDS)}


def main() -> None:
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    serve(Peer())


if __name__ == "__main__":
    main()
