"""Writes the `onnx` package's node tests that use only the given operators, as one JSON file.

python node_cases.py OUTPUT.json OPERATOR ...
"""

import base64
import json
import sys
import warnings

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.case.node import collect_testcases


def encode(message):
    return base64.b64encode(message.SerializeToString()).decode()


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def operators_of(graph):
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from operators_of(attribute.g)


def runtime_passes(case, inputs, outputs):
    try:
        session = onnxruntime.InferenceSession(case.model.SerializeToString())
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return False
    results = session.run(None, {port.name: array for port, array in zip(case.model.graph.input, inputs)})
    return all(np.allclose(a, b, case.rtol, case.atol) for a, b in zip(results, outputs))


def describe(case):
    graph, (inputs, outputs) = case.model.graph, case.data_sets[0]
    entry = {"name": case.name, "operators": sorted(set(operators_of(graph))), "rtol": case.rtol, "atol": case.atol}
    if not all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output]):
        return entry | {"outside": "sequences and optionals"}
    inputs, outputs = [as_array(value) for value in inputs], [as_array(value) for value in outputs]
    if any(array.dtype.kind in "OUSc" for array in inputs + outputs):
        return entry | {"outside": "an element type that TOSA lacks"}
    if entry["operators"] in (["DFT"], ["TopK"]):
        entry["runtimePasses"] = runtime_passes(case, inputs, outputs)
    return entry | {
        "model": encode(case.model),
        "inputs": [encode(onnx.numpy_helper.from_array(array, port.name)) for array, port in zip(inputs, graph.input)],
        "outputs": [
            {"shape": array.shape, "values": base64.b64encode(array.astype("<f8").tobytes()).decode()}
            for array in outputs
        ],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    supported = set(sys.argv[2:])
    cases = [case for case in collect_testcases() if supported.issuperset(operators_of(case.model.graph))]
    with open(sys.argv[1], "w") as file:
        json.dump([describe(case) for case in cases], file)
