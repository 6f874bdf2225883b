"""A case is a folder with model.onnx, input_N.npy and expected_N.npy."""

import numpy as np


def write_case(folder, inputs, outputs):
    for prefix, arrays in (("input", inputs), ("expected", outputs)):
        for index, array in enumerate(arrays):
            np.save(folder / f"{prefix}_{index}.npy", array)
