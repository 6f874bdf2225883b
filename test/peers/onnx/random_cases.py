"""Writes random chains of operators with ONNX Runtime's answers, in the form of node_cases.py.

    python random_cases.py OUTPUT.json COUNT SEED

The importer holds tensors with their axes in any order. Single operators never meet that, but these chains do.
"""

import json
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from node_cases import describe
from onnx import helper, numpy_helper

rng = np.random.default_rng(int(sys.argv[3]))


def pick(*choices):
    return choices[rng.integers(len(choices))]


def ints(low, high, count):
    return rng.integers(low, high + 1, count).tolist()


def noise(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def some_axes(shape):
    return rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)]


def any_axis(shape):
    return int(rng.integers(-len(shape), len(shape)))


def window(kernel):
    return {"kernel_shape": kernel, "strides": ints(1, 2, len(kernel)), "pads": [pick(0, k // 2) for k in kernel * 2]}


def convolution(shape):
    kernel, group, width = ints(1, 3, len(shape) - 2), pick(1, shape[1], 2 - shape[1] % 2), pick(1, 2)
    attributes = window(kernel) | {"group": group, "dilations": ints(1, 2, len(kernel))}
    if pick(True, False):
        return "Conv", [noise(group * width, shape[1] // group, *kernel), noise(group * width)], attributes
    return "ConvTranspose", [noise(shape[1], width, *kernel), noise(group * width)], attributes


def pool(shape):
    attributes = window([min(pick(1, 2, 3), extent) for extent in shape[2:]]) | {"ceil_mode": pick(0, 1)}
    return pick(("MaxPool", [], attributes), ("AveragePool", [], attributes | {"count_include_pad": pick(0, 1)}))


def reshape(shape):
    extents = [1]
    for extent in shape:
        for factor in [2, extent // 2] if extent % 2 == 0 else [extent]:
            extents[-1:] = pick([extents[-1] * factor], [extents[-1], factor])
    return "Reshape", [np.array(pick(extents, extents[::-1]) if len(extents) <= 5 else [-1])], {}


def slicing(shape):
    axes = some_axes(shape)
    bounds = np.array([pick((0, 99, 2), (1, 99, 1), (-1, -99, -1), (-2, 0, -2), (0, -1, 1)) for _ in axes])
    return "Slice", [bounds[:, 0], bounds[:, 1], axes, bounds[:, 2]], {}


def resize(shape):
    modes = {
        "mode": pick("nearest", "linear"),
        "nearest_mode": pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
        "coordinate_transformation_mode": pick("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"),
    }
    scales = [1] * (len(shape) - 2) + [pick(0.5, 2, 4), pick(0.5, 1, 2)]
    return "Resize", [None, np.array(scales, np.float32)], modes


def gather(shape):
    axis = any_axis(shape)
    return "Gather", [np.array(rng.integers(-shape[axis], shape[axis], ints(1, 3, pick(0, 1, 2))))], {"axis": axis}


def broadcast(shape):
    other = noise(*[pick(1, extent) for extent in shape[rng.integers(len(shape)) :]])
    return pick("Add", "Sub", "Mul", "Max", "PRelu"), [pick(other, "earlier")], {}


# Each takes the current shape, and gives an operator, its other inputs and its attributes.
STEPS = [
    *[lambda shape: ("Transpose", [], {"perm": rng.permutation(len(shape)).tolist()})] * 4,
    *[convolution, reshape, broadcast] * 2,
    *[pool, slicing, resize, gather],
    lambda shape: (pick("ReduceMean", "ReduceMax", "ReduceSum"), [some_axes(shape)], {"keepdims": pick(0, 1)}),
    lambda shape: (pick("Softmax", "LogSoftmax"), [], {"axis": any_axis(shape)}),
    lambda shape: ("Concat", ["earlier"], {"axis": any_axis(shape)}),
    lambda shape: ("MatMul", [pick(noise(shape[-1], 3), noise(*shape[:-2], shape[-1], 2), "earlier")], {}),
    lambda shape: ("Pad", [np.array(ints(0, 1, 2 * len(shape)))], {"mode": pick("constant", "edge", "reflect")}),
    lambda shape: ("Tile", [np.array(ints(1, 2, len(shape)))], {}),
    lambda shape: ("Unsqueeze", [np.array([any_axis(shape)])], {}),
    lambda shape: ("CumSum", [np.array(any_axis(shape))], {"reverse": pick(0, 1)}),
    lambda shape: ("BatchNormalization", [noise(shape[1]) ** 2 + 1 for _ in range(4)], {}),
    lambda shape: (pick("SpaceToDepth", "DepthToSpace"), [], {"blocksize": 2}),
    lambda shape: ("GlobalAveragePool", [], {}),
]


def run(nodes, weights, x):
    ports = [helper.make_tensor_value_info("t0", onnx.TensorProto.FLOAT, x.shape)]
    result = helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "chain", ports, [result], weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return model, onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"t0": x})[0]


def make_step(index, shape):
    op, operands, attributes = pick(*STEPS)(shape)
    names, weights = [f"t{index}"], []
    for operand in operands:
        if isinstance(operand, np.ndarray):
            weights.append(numpy_helper.from_array(operand, f"w{index}_{len(names)}"))
            names.append(weights[-1].name)
        else:
            names.append(f"t{rng.integers(index + 1)}" if operand else "")
    return helper.make_node(op, names, [f"t{index + 1}"], **attributes), weights


def random_case(number):
    x = y = noise(*[pick(1, 2, 3, 4, 4, 6) for _ in range(pick(3, 4, 4, 4, 5))])
    nodes, weights, largest = [], [], 1.0
    while len(nodes) < 6:
        try:
            node, added = make_step(len(nodes), y.shape)
            longer, result = run([*nodes, node], weights + added, x)
        except Exception:  # The step does not suit this shape.
            continue
        if 2 <= result.size <= 4000 and 2 <= result.ndim <= 5:
            nodes, weights, model, y = [*nodes, node], weights + added, longer, result
            largest = max(largest, float(np.abs(y).max()))
    name = f"{number} " + " ".join(node.op_type for node in nodes)
    return describe(SimpleNamespace(name=name, model=model, data_sets=[([x], [y])], rtol=1e-4, atol=1e-5 * largest))


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    with open(sys.argv[1], "w") as file:
        json.dump([random_case(number) for number in range(int(sys.argv[2]))], file)
