"""Writes cases of what published files contain, with ONNX Runtime's answers, in the form of node_cases.py.

python published_cases.py OUTPUT.json

The `onnx` package has no tests of ONNX Runtime's own operators, and few of long sequences or of loops on data.
"""

import itertools
import json
import math
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from node_cases import describe
from onnx import TensorProto, helper, numpy_helper

rng = np.random.default_rng(1)
cases = []


def noise(*shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def octets(*shape):
    return rng.integers(0, 256, shape, np.uint8)


def i32(*values):
    return np.array(values, np.int32)


def nibbles(*shape, signed):
    """A constant that NumPy has no type for."""
    values = rng.integers(0, 16, shape) - 8 * signed
    return helper.make_tensor("", TensorProto.INT4 if signed else TensorProto.UINT4, shape, values.flatten().tolist())


def fixed(array):
    return numpy_helper.from_array(np.asarray(array))


def port(name, array, free=False):
    shape = [None] * array.ndim if free else array.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def add(name, nodes, operands, outputs, *, free=False, tolerance=1e-4, opset=21, answer=None):
    """An operand is an input if it is an array, and a constant if it is a TensorProto."""
    feed = {key: np.asarray(x) for key, x in operands.items() if not isinstance(x, TensorProto)}
    weights = [x for x in operands.values() if isinstance(x, TensorProto)]
    for key, x in operands.items():
        if key not in feed:
            x.name = key
    inputs = [port(key, x, free) for key, x in feed.items()]
    graph = helper.make_graph(nodes, name, inputs, [onnx.ValueInfoProto(name=key) for key in outputs], weights)
    sets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=sets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    results = answer or onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    for output, y in zip(model.graph.output, results):
        output.CopyFrom(port(output.name, y, True))
    atol = tolerance * max([0.0] + [float(np.abs(y).max(initial=0)) for y in results if y.dtype.kind == "f"])
    data = [(list(feed.values()), results)]
    cases.append(describe(SimpleNamespace(name=f"{len(cases)} {name}", model=model, data_sets=data, rtol=0, atol=atol)))


def one(op, operands, outputs="y", *, free=False, tolerance=1e-4, opset=21, **attributes):
    """One node. An operand that is None is left out."""
    domain, _, kind = op.rpartition(".")
    names = ["" if x is None else f"x{at}" for at, x in enumerate(operands)]
    node = helper.make_node(kind, names, outputs.split(" "), domain=domain and "com.microsoft", **attributes)
    given = {name: x for name, x in zip(names, operands) if name}
    add(f"{op} {attributes}", [node], given, outputs.split(), free=free, tolerance=tolerance, opset=opset)


def recurrent_layers():
    forms = [("forward", 1, True), ("reverse", 19, True), ("bidirectional", 5, False), ("bidirectional", 35, True)]
    for (op, gates), (direction, steps, free) in itertools.product({"RNN": 1, "GRU": 3, "LSTM": 4}.items(), forms):
        d = 2 if direction == "bidirectional" else 1
        weights = [fixed(noise(d, gates * 4, *rest) / 2) for rest in ([3], [4])] + [fixed(noise(d, gates * 8))]
        states = [noise(d, 3, 4), noise(d, 3, 4), fixed(noise(d, 12))][: 3 if op == "LSTM" else 1]
        operands = [noise(steps, 3, 3), *weights, i32(steps, steps // 2, 1) if steps > 1 else None, *states]
        own = {"linear_before_reset": int(d == 2)} if op == "GRU" else {}
        one(op, operands, "y h c" if op == "LSTM" else "y h", free=free, hidden_size=4, direction=direction, **own)
    weights = [fixed(noise(2, 16, 3)), fixed(noise(2, 16, 4))]
    both = {"hidden_size": 4, "direction": "bidirectional"}
    one("LSTM", [noise(4, 2, 3), *weights], "y h c", clip=0.7, input_forget=1, **both)
    names = ["HardSigmoid", "Softsign", "Tanh", "Sigmoid", "LeakyRelu", "Tanh"]
    one(
        "LSTM",
        [noise(4, 2, 3), *weights],
        activations=names,
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
        **both,
    )
    for free in (False, True):
        weights = [fixed(rng.integers(-60, 60, (2, depth, 16), np.int8)) for depth in (3, 4)]
        scales = [x for _ in range(2) for x in (fixed(abs(noise(2, 16)) / 99), fixed(np.zeros((2, 16), np.int8)))]
        operands = [noise(18, 1, 3), *weights, fixed(noise(2, 32)), *[None] * 4, *scales]
        one("ms.DynamicQuantizeLSTM", operands, "y h c", free=free, **both)


def block_weights():
    for bits, size, depth, zeros in [
        (4, 32, 64, ""),
        (4, 16, 40, "packed"),
        (4, 16, 48, "float"),
        (8, 32, 96, "packed"),
    ]:
        blocks = -(-depth // size)
        zero = {"packed": fixed(octets(6, -(-blocks * bits // 8))), "float": fixed(noise(6, blocks) + 8)}.get(zeros)
        weights = [fixed(octets(6, blocks, size * bits // 8)), fixed(noise(6, blocks)), zero, None, fixed(noise(6))]
        one("ms.MatMulNBits", [noise(2, 3, depth), *weights], K=depth, N=6, bits=bits, block_size=size)
    halves = [noise(1, 64, dtype=np.float16), fixed(octets(8, 2, 16)), fixed(noise(16, dtype=np.float16))]
    one("ms.MatMulNBits", halves, tolerance=2e-3, K=64, N=8, bits=4, block_size=32)
    ids = np.array([[3, -1, 0], [4, 4, 1]])
    for signed, along, axis in [(True, 0, 1), (False, 1, 0), (True, 1, 1)]:
        blocks = (20, 3) if axis == 1 else (2, 40)
        operands = [nibbles(20, 40, signed=signed), ids, fixed(noise(*blocks)), nibbles(*blocks, signed=signed)]
        one("ms.GatherBlockQuantized", operands[: 3 + along], gather_axis=along, quantize_axis=axis, block_size=16)
    for bits, zero in [(4, None), (4, fixed(octets(5, 2))), (8, fixed(octets(5, 3)))]:
        operands = [fixed(octets(5, 6 * bits)), ids, fixed(noise(5, 3)), zero]
        one("ms.GatherBlockQuantized", operands, bits=bits, block_size=16)
    for signed, shape, own in [(True, (3, 6), {"axis": 0, "block_size": 4}), (False, (6,), {}), (True, (), {})]:
        nodes = [helper.make_node("DequantizeLinear", ["q", "s", "z"], ["w"], **own)]
        operands = {"q": nibbles(11, 6, signed=signed), "s": fixed(noise(*shape)), "z": nibbles(*shape, signed=signed)}
        nodes.append(helper.make_node("MatMul", ["x", "w"], ["y"]))
        add(f"4-bit DequantizeLinear {own}", nodes, {"x": noise(2, 11), **operands}, ["y"])


def attention():
    caches = [fixed(np.cos(np.arange(160, dtype=np.float32).reshape(20, 8) + shift)) for shift in (0, 1.5)]
    heads = {"num_heads": 4, "kv_num_heads": 2}
    forms = [
        (2, 5, 0, [4, 4], {"do_rotary": 1}),
        (2, 1, 6, [6, 3], {"do_rotary": 1, "rotary_interleaved": 1}),
        (1, 3, 4, [6], {"do_rotary": 1, "local_window_size": 3}),
        (1, 1, 6, [6], {"softcap": 2.0, "scale": 0.4, "smooth_softmax": 1}),
    ]
    for (batch, count, past, lasts, own), packed in zip(forms, itertools.cycle([False, True])):
        given = [noise(batch, count, 128), None, None] if packed else [noise(batch, count, n) for n in (64, 32, 32)]
        pasts = [noise(batch, 2, past, 16) for _ in range(2)]
        operands = [*given, *pasts, i32(*lasts), np.int32(past + count), *(caches if "do_rotary" in own else [])]
        one("ms.GroupQueryAttention", operands, "y k v", **heads, **own)
    q, k, v = noise(2, 3, 8), noise(2, 5, 8), noise(2, 5, 12)
    one("ms.MultiHeadAttention", [q, k, v, fixed(noise(28)), i32(5, 2), noise(1, 2, 3, 5)], num_heads=2)
    one(
        "ms.MultiHeadAttention",
        [q, noise(2, 2, 5, 4), noise(2, 2, 5, 4), None, octets(2, 5).astype(np.int32) % 2],
        num_heads=2,
    )
    operands = [q, noise(2, 3, 8), noise(2, 3, 8), None, None, None, noise(2, 2, 4, 4), noise(2, 2, 4, 4)]
    one("ms.MultiHeadAttention", operands, "y k v", num_heads=2, unidirectional=1, scale=0.3)
    projection = [q, fixed(noise(8, 24)), fixed(noise(24))]
    one("ms.Attention", [*projection, i32(3, 2)], num_heads=2)
    one("ms.Attention", [*projection, None, noise(2, 2, 2, 4, 4)], "y kv", num_heads=2, unidirectional=1)
    one("ms.RotaryEmbedding", [noise(2, 3, 32), np.array([4]), *caches])
    one("ms.RotaryEmbedding", [noise(2, 2, 3, 16), rng.integers(0, 20, (2, 3)), *caches], interleaved=1)
    one("ms.RotaryEmbedding", [noise(1, 3, 40), np.array([[2, 3, 9]]), *caches], num_heads=2, rotary_embedding_dim=16)


def fused():
    def row():
        return fixed(noise(8))

    x, skip = noise(2, 3, 8), noise(2, 3, 8)
    one("SimplifiedLayerNormalization", [x, row()], epsilon=1e-3)
    one("ms.SkipLayerNormalization", [x, skip, row(), row(), row()], "y   total", epsilon=1e-3)
    one("ms.SkipSimplifiedLayerNormalization", [x, noise(1, 3, 8), row(), row()], "y   total")
    tables = [fixed(noise(rows, 8)) for rows in (9, 5, 2)]
    ids = [rng.integers(0, rows, (2, 3), np.int32) for rows in (9, 2)]
    one("ms.EmbedLayerNormalization", [*ids, *tables, row(), row(), i32([1, 1, 0], [1, 1, 1])], "y lengths total")
    for op, operands in [("Gelu", [x]), ("BiasGelu", [x, row()]), ("FastGelu", [x, row()]), ("QuickGelu", [x])]:
        one(f"ms.{op}", operands)
    # ONNX Runtime has this one only for GPUs.
    hidden, shift = noise(2, 3, 8), noise(8)
    left, right = np.split(hidden + shift, 2, -1)
    gated = (left * right * (1 + np.vectorize(math.erf)(right / math.sqrt(2))) / 2).astype(np.float32)
    split = helper.make_node("BiasSplitGelu", ["x", "shift"], ["y"], domain="com.microsoft")
    add("BiasSplitGelu", [split], {"x": hidden, "shift": shift}, ["y"], answer=[gated])
    one("ms.FusedMatMul", [x, skip], transB=1, alpha=0.3)
    one("ms.FusedMatMul", [noise(4, 2, 3), noise(4, 2, 5)], transA=1, transBatchA=1, transBatchB=1)
    one("ms.DynamicQuantizeMatMul", [x, fixed(octets(8, 8)), row(), fixed(octets(8)), row()])
    one("ms.MatMulIntegerToFloat", [octets(3, 8), fixed(octets(8, 8)), noise(1), row(), octets(1), fixed(octets(8))])


def sampling():
    modes = itertools.product(["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1])
    for mode, padding, aligned in modes:
        operands = [noise(2, 3, 4, 5), noise(2, 3, 6, 2) * 1.5]
        one("GridSample", operands, mode=mode, padding_mode=padding, align_corners=aligned)
    corners = np.sort(rng.uniform(-4, 28, (5, 2, 2)).astype(np.float32), 1).reshape(5, 4)
    for mode, ratio, count in [("avg", 0, 5), ("max", 0, 5), ("avg", 2, 5), ("avg", 0, 0), ("avg", 2, 0)]:
        operands = [noise(2, 3, 9, 12), corners[:count], np.array([0, 1, 1, 0, 1])[:count]]
        one("RoiAlign", operands, mode=mode, sampling_ratio=ratio, spatial_scale=0.5, output_height=2, output_width=3)


def transforms():
    for length, parts, own in [(400, 1, {"onesided": 1}), (1024, 2, {}), (601, 1, {}), (1000, 2, {"inverse": 1})]:
        # ONNX Runtime keeps under four digits where the length is no power of two, so NumPy gives these answers.
        x = noise(2, length, parts)
        transform = np.fft.rfft if "onesided" in own else np.fft.ifft if "inverse" in own else np.fft.fft
        y = transform(x.astype(float) @ [1, 1j] if parts == 2 else x[..., 0].astype(float))
        answer = [np.stack([y.real, y.imag], -1).astype(np.float32)]
        add(
            f"DFT of {length}",
            [helper.make_node("DFT", ["x"], ["y"], **own)],
            {"x": x},
            ["y"],
            tolerance=2e-6,
            answer=answer,
        )
    one("STFT", [noise(2, 1500, 1), np.int64(160), fixed(abs(noise(400)))], free=True)
    for shape, count, axis in [((1, 8400), 300, 1), ((2, 5000), 7, 1), ((1500, 2), 1400, 0), ((3, 70, 2), 3, 1)]:
        # Rounding makes many ties.
        one("TopK", [np.round(noise(*shape) * 20), fixed([count])], "y at", axis=axis, largest=axis)
    one("TopK", [i32([-(2**31), 7, 2**31 - 1] * 15), np.array([11])], "y at", largest=0)
    operands = [noise(1, 4, 5), fixed(noise(4, 2, 3)), fixed(noise(8))]
    one("ConvTranspose", operands, group=4, strides=[2], pads=[1, 1], output_padding=[1])


def body(nodes, inputs, outputs):
    def ports(types):
        return [
            helper.make_tensor_value_info(name, kind, None if kind == TensorProto.FLOAT else [])
            for name, kind in types.items()
        ]

    return helper.make_graph(nodes, "body", ports(inputs), ports(outputs))


def control():
    node, real, count, truth = helper.make_node, TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
    steps = [
        node("Mul", ["v", "x"], ["scaled"]),
        node("Concat", ["scaled", "v"], ["longer"], axis=0),
        node("Slice", ["longer", "start", "end"], ["w"]),
        node("ReduceSum", ["w"], ["total"], keepdims=0),
        node("Less", ["total", "limit"], ["more"]),
        node("Identity", ["x"], ["same"]),
    ]
    growing = body(steps, {"i": count, "go": truth, "v": real}, {"more": truth, "w": real, "total": real, "same": real})
    for most, condition in [(2**63 - 1, "yes"), (2, "yes"), (9, "")]:
        loop = node("Loop", ["most", condition, "first"], ["last", "totals", "copies"], body=growing)
        # Without a first condition ONNX ignores the body's, and ONNX Runtime heeds it. So there it stays true.
        limit = np.float32(2e4 if condition else 1e9)
        operands = {"x": abs(noise(1, 300)) + 1, "first": abs(noise(1, 300)), "limit": limit}
        constants = {"most": fixed(most), "yes": fixed(True), "start": fixed([0]), "end": fixed([5])}
        add(f"Loop of {most}", [loop], operands | constants, ["last", "totals", "copies"])
    steps = [node("Add", ["s", "e"], ["t"]), node("Mul", ["t", "e"], ["o"])]
    summing = body(steps, {"s": real, "e": real}, {"t": real, "o": real})
    axes = {
        "scan_input_axes": [1],
        "scan_input_directions": [1],
        "scan_output_axes": [-1],
        "scan_output_directions": [1],
    }
    for free, length in [(False, 4), (True, 4), (False, 70)]:
        operands = {"first": noise(2, 150), "x": noise(2, length, 150)}
        nodes = [node("Scan", ["first", "x"], ["last", "y"], body=summing, num_scan_inputs=1, **axes)]
        add(f"Scan of {length}", nodes, operands, ["last", "y"], free=free)
    chosen = [
        node("Greater", ["scores", "least"], ["mask"]),
        node("Compress", ["x", "mask"], ["kept"], axis=0),
        node("Conv", ["kept", "w"], ["features"]),
        node("GlobalAveragePool", ["features"], ["pooled"]),
        node("Flatten", ["pooled"], ["rows"]),
        node("Softmax", ["rows"], ["y"]),
        node("ArgMax", ["y"], ["best"], axis=1),
    ]
    for least in (0, 9):
        operands = {
            "scores": noise(7),
            "least": np.float32(least),
            "x": noise(7, 2, 4, 4),
            "w": fixed(noise(3, 2, 3, 3)),
        }
        add(f"a head on what passes {least}", chosen, operands, ["y", "best"])
    boxes = np.sort(rng.integers(0, 9, (2, 60, 2, 2)), 2).reshape(2, 60, 4).astype(np.float32)
    for centred, least in [(0, 0.1), (1, -9), (0, 9)]:
        limits = [fixed([2**63 - 1]), np.float32([0.5]), fixed(np.float32([least]))]
        one("NonMaxSuppression", [boxes, noise(2, 3, 60), *limits], center_point_box=centred)


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    for family in (recurrent_layers, block_weights, attention, fused, sampling, transforms, control):
        family()
    with open(sys.argv[1], "w") as file:
        json.dump(cases, file)
