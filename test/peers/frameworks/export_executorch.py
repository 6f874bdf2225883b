"""Exports trained ResNet-18 through ExecuTorch's VGF back end, which calls whatever model-converter is installed.

usage: export_executorch.py IMAGE FOLDER

Writes PyTorch's input and result to FOLDER/image.npy and FOLDER/expected.npy. FOLDER/fp32 and FOLDER/int8 each get the
whole model.pte, the delegate's model.vgf, its input.npy, and the TOSA file that the converter was given.
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from executorch.backends.arm.quantizer import VgfQuantizer, get_symmetric_quantization_config
from executorch.backends.arm.vgf import VgfCompileSpec, VgfPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir.lowered_backend_module import get_lowered_backend_modules
from executorch.kernels import quantized  # noqa: F401 - importing it registers the operators around an int8 delegate
from PIL import Image
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


def quantize(model, image, spec):
    quantizer = VgfQuantizer(spec)
    quantizer.set_global(get_symmetric_quantization_config(is_per_channel=True))
    prepared = prepare_pt2e(torch.export.export(model, (image,)).module(), quantizer)
    for sample in (image, image.flip(3)):
        prepared(sample)
    return convert_pt2e(prepared)


def delegate_input(graph_module, image):
    """An int8 model quantizes its input outside the delegate."""
    for node in graph_module.graph.nodes:
        if "quantized_decomposed.quantize_per_tensor" in str(node.target):
            return torch.ops.quantized_decomposed.quantize_per_tensor(image, *node.args[1:])
    return image


def export(model, image, spec, folder):
    folder.mkdir(parents=True, exist_ok=True)
    spec.dump_intermediate_artifacts_to(str(folder))
    edge = to_edge_transform_and_lower(
        torch.export.export(model, (image,)),
        partitioner=[VgfPartitioner(spec)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    graph_module = edge.exported_program().graph_module
    [delegate] = get_lowered_backend_modules(graph_module)
    (folder / "model.vgf").write_bytes(delegate.processed_bytes)
    np.save(folder / "input.npy", delegate_input(graph_module, image).numpy())
    (folder / "model.pte").write_bytes(edge.to_executorch().buffer)


def main(image_path, folder):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    image = transform(Image.open(image_path).convert("RGB"))[None]
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "image.npy", image.numpy())
    with torch.no_grad():
        np.save(folder / "expected.npy", model(image).numpy())
        export(model, image, VgfCompileSpec("TOSA-1.0+FP"), folder / "fp32")
        spec = VgfCompileSpec("TOSA-1.0+INT")
        export(quantize(model, image, spec), image, spec, folder / "int8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
