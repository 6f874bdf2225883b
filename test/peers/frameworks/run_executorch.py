"""Runs a program in ExecuTorch's own runtime, whose VGF back end uses the Vulkan layers that the environment names.

usage: run_executorch.py PROGRAM.pte INPUT.npy OUTPUT.npy
"""

import sys

import numpy as np
import torch
from executorch.kernels import quantized  # noqa: F401 - importing it registers the operators around an int8 delegate
from executorch.runtime import Runtime

program, source, target = sys.argv[1:]
method = Runtime.get().load_program(program).load_method("forward")
[output] = method.execute([torch.from_numpy(np.load(source))])
np.save(target, output.numpy())
