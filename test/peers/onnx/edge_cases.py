"""Writes small models that aim at edges, with ONNX Runtime's answers: one JSON line each, as node_cases.py has them.

    python edge_cases.py OUTPUT.jsonl COUNT SEED

The edges are exact multiples, ties, large and tiny magnitudes, fractional scales, and steps after arithmetic. Unless a
family gives a tolerance, results must be equal.
"""

import json
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
from node_cases import describe
from onnx import helper, numpy_helper

F16, F32, F64, I32, I64 = np.float16, np.float32, np.float64, np.int32, np.int64
SIZE = 48
rng = np.random.default_rng()


def pick(*choices):
    return choices[rng.integers(len(choices))]


def whole(low, high, shape=SIZE):
    return rng.integers(low, high + 1, shape)


def spread(low, high, shape=SIZE):
    """Magnitudes from 10 ** low to 10 ** high, of either sign."""
    return 10.0 ** rng.uniform(low, high, shape) * rng.choice([-1, 1], shape)


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Case:
    def __init__(self):
        self.nodes, self.weights, self.feeds = [], [], {}
        self.opset, self.rtol, self.atol = 21, 0, 0
        # A share of the largest result, by which any may be off.
        self.share = 0
        self.may_refuse = False
        self.narrowed = False

    def input(self, values, dtype=F32):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.asarray(values).astype(dtype)
        return name

    def constant(self, values, dtype=F32):
        self.weights.append(numpy_helper.from_array(np.asarray(values).astype(dtype), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def either(self, values, dtype=F32):
        return pick(self.input, self.constant)(values, dtype)

    def op(self, name, *inputs, **attributes):
        self.nodes.append(helper.make_node(name, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def step(self, x, near):
        """Perhaps follows x, whose values are about `near`, with an operator that its last bit decides."""
        name = pick(None, "Floor", "Ceil", "Round", "Cast", "Equal", "Greater", "LessOrEqual")
        # ONNX leaves open what a cast to an integer makes of a number that does not fit.
        if name == "Cast" and np.abs(near).max() < 2**30:
            return self.op(name, x, to=code(pick(I32, I64)))
        if name in ("Equal", "Greater", "LessOrEqual"):
            return self.op(name, x, self.either(near))
        return self.op(name, x) if name in ("Floor", "Ceil", "Round") else x


def quotient(c):
    shape = pick(1, SIZE)
    divisor = (pick(whole(1, 2000, shape), whole(1, 99, shape) / 10, spread(-15, 15, shape))).astype(F32)
    result = pick(whole(-4000, 4000), whole(-999, 999) + 0.5, spread(-15, 15))
    c.step(c.op("Div", c.input(result * divisor), c.either(divisor)), result)


def extreme_quotient(c):
    specials = rng.choice([0, -0.0, np.inf, -np.inf, np.nan, 1, 2e38, -3.4e38, 2e-38], (2, SIZE))
    a, b = pick(specials, spread(36, 38.5, (2, SIZE)), spread(-37.9, -33, (2, SIZE)), spread(-37.9, 38.5, (2, SIZE)))
    c.op("Div", c.input(a), c.either(b)) if pick(0, 1, 1) else c.op("Reciprocal", c.input(a))


def root(c):
    result = np.abs(pick(whole(0, 4096), whole(0, 999) / 8, spread(-18, 19), whole(1, 4096) * 2.0 ** whole(-60, 50)))
    if pick(0, 0, 0, 1):
        return c.op("Sqrt", c.input(rng.choice([0, -1, np.inf, np.nan, 4], SIZE)))
    x = c.op("Sqrt", c.input(result**2))
    return c.step(c.op("Div", c.input(result * 3), x), 3) if pick(0, 0, 1) and result.all() else c.step(x, result)


def exact_power(c):
    base, exponent = pick(
        (whole(-10, 10), whole(0, 7, pick(1, SIZE))),
        (np.array([pick(2, 3, 10, 0.5)]), whole(0, 7)),
        (2.0 ** whole(-6, 6), whole(-20, 20, pick(1, SIZE))),
        (whole(0, 200) ** 2, np.array([pick(0.5, 1.5)])),
        (whole(1, 20) ** 4, whole(1, 5) / 4),
        (whole(-3, 3), whole(8, 15, 1)),
    )
    c.step(c.op("Pow", c.input(base), c.either(exponent)), base.astype(F64) ** exponent)


def power(c):
    specials = rng.choice([0, 1, -1, 2, -2, 0.5, -3, np.inf, -np.inf, np.nan], (2, SIZE))
    base, exponent = pick(
        specials, (np.abs(spread(-6, 6)), rng.uniform(-6, 6, pick(1, SIZE))), (spread(-2, 2), whole(-9, 9, 1))
    )
    c.rtol = 4e-7
    c.op("Pow", c.input(base), c.either(exponent))


def mean(c):
    height, width = whole(1, 13, 2).tolist()
    means = whole(-99, 99, (1, 3, 1, 1))
    offsets = whole(-9, 9, (1, 3, height, width))
    x = c.input(means + offsets - offsets[:, :, ::-1, ::-1])
    if pick(0, 1):
        x = c.op("MaxPool", x, kernel_shape=[1, 1])
    y = pick(
        lambda: c.op("ReduceMean", x, c.constant([2, 3], I64)),
        lambda: c.op("GlobalAveragePool", x),
        lambda: c.op("AveragePool", x, kernel_shape=[height, width]),
    )()
    c.step(y, means)


def remainder(c):
    if pick(0, 1):
        dtype = pick(I32, I64, np.int8)
        top = 127 if dtype == np.int8 else 2**30
        divisor = whole(1, pick(9, top)) * rng.choice([-1, 1], SIZE)
        return c.op("Mod", c.input(whole(-top, top), dtype), c.either(divisor, dtype), fmod=pick(0, 1))
    divisor = pick(np.array([2 * np.pi]), whole(1, 99) / 10, spread(-20, 20), whole(-9, 9))
    dividend = pick(spread(0, 8), spread(-20, 38), whole(-999, 999) * divisor.astype(F32))
    return c.op("Mod", c.input(dividend), c.either(divisor), fmod=1)


def casts(c):
    halfway = (whole(1024, 2047) + 0.5) * 2.0 ** whole(-20, 6)
    kind = pick("half", "half", "integer", "narrow")
    if kind == "half":
        values = pick(halfway, spread(-4, 5), whole(65480, 65560))
        x = c.op("Cast", c.input(values), to=code(F16))
        return c.step(c.op("Cast", x, to=code(F32)), values.astype(F16).astype(F32))
    if kind == "integer":
        x = c.op("Cast", c.either(pick(whole(-99, 99) / 2, spread(-3, 9))), to=code(pick(I32, I64, bool)))
    else:
        x = c.op(
            "Cast",
            c.either(whole(-(2**30), 2**30) >> whole(0, 28), pick(I32, I64)),
            to=code(pick(np.int8, np.uint8, np.int16, F32)),
        )
    return c.op("Add", c.op("Cast", x, to=code(F32)), c.input([0]))


def arithmetic(c):
    """No sum follows a product, as a device may fuse those and round once."""
    values = pick(whole(-999, 999) / 10, whole(-99, 99), spread(-3, 3))
    x = c.input(values)
    for name in pick(
        ["Add", "Div"], ["Mul", "Div"], ["Div", "Mul"], ["Sub", "Mul"], ["Div", "Sub"], ["Add", "Sub"], ["Div", "Div"]
    ):
        operand = F32(pick(0.1, 0.3, 3, 7, 10, 49, 255, 12582912))
        x = c.op(name, x, c.either(operand))
        values = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}[name](values, operand)
    c.step(x, values)


def resize(c):
    shape = [1, 2, *whole(1, 40, 2).tolist()]
    modes = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "asymmetric", "half_pixel_symmetric"]
    attributes = {"mode": pick(*["nearest"] * 6, "linear", "cubic"), "coordinate_transformation_mode": pick(*modes)}
    attributes["nearest_mode"] = pick("floor", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    c.share = 0 if attributes["mode"] == "nearest" else 1e-5
    x = c.input(np.arange(np.prod(shape)).reshape(shape))
    scales = [1, 1, *[pick(1 / 3, 2 / 3, 1 / 7, 1, whole(1, 30, 1)[0] / 10, rng.uniform(0.2, 3)) for _ in range(2)]]
    if pick(*range(8)) == 0 and attributes["mode"] == "nearest":
        attributes["coordinate_transformation_mode"] = "tf_crop_and_resize"
        region = c.constant([0, 0, *whole(-1, 4, 2) / 10, 1, 1, *whole(6, 11, 2) / 10])
        # Against the standard, ONNX Runtime does not crop an axis whose extent stays.
        sizes = [size + (size == extent) for size, extent in zip(whole(1, 50, 2), shape[2:])]
        return c.op("Resize", x, region, "", c.constant([1, 2, *sizes], I64), **attributes)
    if pick(*range(8)) == 0 and attributes["mode"] != "cubic":
        c.opset = 10
        return c.op("Resize", x, c.constant(scales), mode=attributes["mode"])
    if pick(0, 1):
        return c.op("Resize", x, "", c.constant(scales), **attributes)
    return c.op("Resize", x, "", "", c.constant([1, 2, *whole(1, 50, 2)], I64), **attributes)


def integers(c):
    top = pick(30, 30, 10**5, 2**31 - 1)
    source = pick(c.input, c.either, c.constant)
    c.may_refuse = top > 30
    x = source(whole(-top, top, 6), I64)
    for _ in range(2):
        name = pick("Add", "Sub", "Mul", "Mul", "Div", "Mod", "Max", "Min", "Neg", "Abs", "ReduceSum", "CumSum", "Pow")
        operand = {"CumSum": np.array(0), "Pow": np.array([pick(0, 1, 2)])}.get(name, whole(1, top, 1))
        if name == "Pow" and top > 30:
            continue
        x = c.op(name, x) if name in ("Neg", "Abs", "ReduceSum") else c.op(name, x, c.constant(operand, I64))
    if pick(0, 1) or not c.feeds:
        c.op("Add", c.op("Cast", x, to=code(F32)), c.input([0]))
    else:
        c.op("Mod", x, c.constant([65537], I64))


def indices(c):
    extent = pick(1, 5, 100)
    at = whole(-extent, extent - 1, (2, 1))
    at[0] = pick(at[0], at[0], extent, -extent - 1, 2**20)
    offset = pick(0, 3)
    x = c.op("Add", c.input(at - offset, I64), c.constant([offset], I64)) if offset else c.input(at, I64)
    if pick(0, 0, 1):
        x = c.op("Cast", c.op("MatMul", c.op("Cast", x, to=code(F32)), c.constant([[1]])), to=code(I64))
    table = c.either(whole(-99, 99, (extent, 2)))
    name = pick("Gather", "GatherElements", "GatherND")
    c.op(name, table, x)


def doubles(c):
    centre = pick(0, 0, 1, 1.7e9)
    c.may_refuse, c.share = centre != 0, 1e-4
    x = c.input(centre + rng.uniform(1, 9, SIZE) * (pick(1, 1e-9) if centre else 1), F64)
    name = pick("Sub", "Sub", "Mul", "Div", "Floor", "Sin", "Greater")
    c.may_refuse |= name in ("Floor", "Greater")
    c.op(name, x) if name in ("Floor", "Sin") else c.op(name, x, c.either([centre or 0.1], F64))


FUNCTIONS = """Abs Acos Acosh Asin Asinh Atan Atanh Celu Cos Cosh Elu Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Log Mish
    Selu Sigmoid Sign Sin Sinh Softplus Softsign Tanh""".split()


def function(c):
    name = pick(*FUNCTIONS)
    # ONNX Runtime's own approximations of these are good to an absolute error only.
    is_absolute = name in ("Celu", "Cos", "Elu", "Gelu", "HardSigmoid", "HardSwish", "Selu", "Sigmoid", "Sin")
    c.rtol, c.atol = 2e-5, 1e-6 if is_absolute else 0
    specials = rng.choice([0, 1, -1, 88, 89, -89, np.inf, np.nan], SIZE)
    c.op(name, c.input(pick(spread(-30, 0), spread(-2, 2), spread(1, 8), spread(8, 38), specials)))


def statistic(c):
    dtype, c.narrowed = pick((F32, False), (F16, False), (F32, True))
    is_half = dtype == F16 or c.narrowed
    c.share = 1e-2 if is_half else 1e-4
    size = pick(1e-3, 1, 300, 5000) if is_half else pick(1e-12, 1e-3, 1, 1e4, 1e15)
    values = rng.standard_normal((2, 4, 3, 16)) * size
    values[0, 0, 0] = pick(0, values[0, 0, 0])
    x, last = c.input(values.astype(F16) if is_half else values, dtype), c.constant([-1], I64)
    epsilon = pick(1e-5, 1e-12) if dtype == F32 else 1e-4

    def gain(count):
        return c.constant(rng.uniform(1, 2, count), dtype)

    def spelled_norm():
        d = c.op("Sub", x, c.op("ReduceMean", x, last))
        square = c.op("Mul", d, d) if pick(0, 1) else c.op("Pow", d, c.constant(2, dtype))
        c.op("Div", d, c.op("Sqrt", c.op("Add", c.op("ReduceMean", square, last), c.constant(epsilon, dtype))))

    def exported_group_norm():
        grouped = c.op("Reshape", c.op("MaxPool", x, kernel_shape=[1, 1]), c.constant([0, 2, -1], I64))
        c.op("Reshape", c.op("InstanceNormalization", grouped, gain(2), gain(2)), c.op("Shape", x))

    def spelled_softmax():
        weights = c.op("Exp", c.op("Sub", x, c.op("ReduceMax", x, last)))
        c.op("Div", weights, c.op("ReduceSum", weights, last))

    pick(
        spelled_norm,
        spelled_softmax,
        exported_group_norm,
        lambda: c.op("LayerNormalization", x, gain(16), epsilon=epsilon),
        lambda: c.op("InstanceNormalization", x, gain(4), gain(4)),
        lambda: c.op(pick("Softmax", "LogSoftmax", "LpNormalization"), x),
        lambda: c.op(pick("ReduceL2", "ReduceMean", "ReduceLogSumExp"), x, last),
    )()


def ties(c):
    dtype = pick(F32, I32)
    x = c.input(whole(-2, 2, (4, 9)) + pick(0, 2**24 if dtype == I32 else 0), dtype)
    if dtype == F32:
        x = c.op("Div", c.op("Mul", x, c.input(whole(1, 49, (4, 9)))), "x1")
    c.op(pick("ArgMax", "ArgMin"), x, axis=pick(0, 1), select_last_index=pick(0, 1))


def quantized(c):
    """Scales that are powers of two make ties, and leave nothing to the rounding of floats."""
    dtype = pick(np.int8, np.uint8)
    low = np.iinfo(dtype).min

    def parameters(scale):
        return c.constant(scale), c.constant(low + whole(0, 255, ()), dtype)

    def operand(shape, scale, source=c.input):
        return c.op("DequantizeLinear", source(low + whole(0, 255, shape), dtype), *parameters(scale))

    def scale():
        return 2.0 ** whole(-6, -2, ())

    x = operand((1, 2, 4, 4), scale())
    name = pick("Add", "Sub", "Mul", "mask", "MatMul", "AveragePool", "GlobalAveragePool", "Transpose", "Relu", "float")
    if name == "float":
        step = F32(rng.uniform(0.01, 1))
        c.feeds, c.nodes = {}, []
        return c.op("QuantizeLinear", c.input((whole(-300, 300) / 2).astype(F32) * step), *parameters(step))
    if name == "mask":
        hidden = c.input(low + 255 * whole(0, 1, 4), dtype)
        y = c.op(
            "Add", x, c.op("DequantizeLinear", hidden, c.constant(pick(1e4, 1e9) / 255), c.constant(low + 255, dtype))
        )
    elif name in ("Add", "Sub", "Mul", "MatMul"):
        y = c.op(name, x, operand((4, 4), scale(), c.either))
    else:
        y = c.op(name, x, **({"kernel_shape": [2, 2]} if name == "AveragePool" else {}))
    return c.op("QuantizeLinear", y, *parameters(scale() * pick(1, 1, 64, 2**-12)))


FAMILIES = [quotient, quotient, extreme_quotient, root, exact_power, power, mean, remainder, casts, arithmetic]
FAMILIES += [
    resize,
    resize,
    integers,
    integers,
    indices,
    doubles,
    function,
    function,
    statistic,
    statistic,
    ties,
    quantized,
    quantized,
]


def make_case(seed, number):
    global rng
    rng = np.random.default_rng([seed, number])
    family, c = FAMILIES[number % len(FAMILIES)], Case()
    family(c)
    ports = [helper.make_tensor_value_info(name, code(x.dtype), x.shape) for name, x in c.feeds.items()]
    graph = helper.make_graph(
        c.nodes, "edge", ports, [helper.make_empty_tensor_value_info(c.nodes[-1].output[0])], c.weights
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", c.opset)])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    try:
        outputs = session.run(None, c.feeds)
    except Exception:
        if family is not indices:
            raise
        outputs = []
    if any(y.size == 0 for y in outputs):
        return make_case(seed + 1_000_003, number)
    finite = [np.abs(y[np.isfinite(y)].astype(F64)).max(initial=0) for y in outputs]
    # A device may flush subnormal results.
    atol = max(c.atol, c.share * max(finite, default=0), 1.2e-38)
    name = f"{number} {family.__name__}: " + " ".join(node.op_type for node in c.nodes)
    case = SimpleNamespace(
        name=name, model=model, data_sets=[(c.feeds.values(), outputs)], rtol=c.rtol, atol=float(atol)
    )
    model.graph.output[0].type.tensor_type.elem_type = code(outputs[0].dtype if outputs else F32)
    return describe(case) | {"mayRefuse": c.may_refuse, "narrowed": c.narrowed}


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    np.seterr(all="ignore")
    with open(sys.argv[1], "w") as file:
        for number in range(int(sys.argv[2])):
            print(json.dumps(make_case(int(sys.argv[3]), number)), file=file)
