"""Writes real ONNX models, each with an input and ONNX Runtime's answer, for tools/onnx/compare.ts.

    pip install torch torchvision timm transformers onnx onnxruntime onnxscript
    python tools/onnx/export_models.py FOLDER [NAME ...]

`minilm` and `resnet18` have trained weights, from Hugging Face. The others have seeded random ones. A name that ends
in `-dynamo` uses PyTorch's current exporter, not its TorchScript one, and `-qdq` quantizes with ONNX Runtime.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torchvision
from torch import nn

from cases import write_case

SENTENCE = "Scoria runs neural networks on any Vulkan device."


class UNet(nn.Module):
    """Two levels: one goes up by transposed convolution and the other by bilinear interpolation."""

    def __init__(self):
        super().__init__()

        def block(inputs, outputs):
            return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())

        self.down = nn.ModuleList([block(3, 8), block(8, 16), block(16, 32)])
        self.transposed = nn.ConvTranspose2d(32, 16, 2, stride=2)
        self.up = nn.ModuleList([block(32, 16), block(24, 8)])
        self.head = nn.Conv2d(8, 1, 1)

    def forward(self, x):
        full = self.down[0](x)
        half = self.down[1](nn.functional.max_pool2d(full, 2))
        x = self.down[2](nn.functional.max_pool2d(half, 2))
        x = self.up[0](torch.cat([self.transposed(x), half], 1))
        x = nn.functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
        return self.head(self.up[1](torch.cat([x, full], 1))).sigmoid()


class Bert(nn.Module):
    def __init__(self):
        super().__init__()
        from transformers import BertConfig, BertModel

        self.bert = BertModel(BertConfig(vocab_size=500, hidden_size=64, num_hidden_layers=2, num_attention_heads=4))

    def forward(self, ids, mask):
        return tuple(self.bert(input_ids=ids, attention_mask=mask).values())


def espcn():
    convolutions = nn.Conv2d(1, 64, 5, padding=2), nn.Conv2d(64, 32, 3, padding=1), nn.Conv2d(32, 9, 3, padding=1)
    return nn.Sequential(convolutions[0], nn.Tanh(), convolutions[1], nn.Tanh(), convolutions[2], nn.PixelShuffle(3))


def from_timm(name, **options):
    import timm

    return timm.create_model(name, **options)


def calibrated(model, side):
    """Untrained batch norms let activations die out, and then any answer is close. This gives them real statistics."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(4, 3, side, side))
    return model, (torch.randn(1, 3, side, side),)


MODELS = {
    "resnet18": lambda: (from_timm("resnet18.a1_in1k", pretrained=True), (torch.randn(1, 3, 224, 224),)),
    "resnet50": lambda: calibrated(torchvision.models.resnet50(), 224),
    "mobilenetv2": lambda: calibrated(torchvision.models.mobilenet_v2(), 224),
    "mobilenetv3": lambda: calibrated(torchvision.models.mobilenet_v3_small(), 96),
    "efficientnet": lambda: calibrated(torchvision.models.efficientnet_b0(), 96),
    "shufflenet": lambda: calibrated(torchvision.models.shufflenet_v2_x0_5(), 96),
    "regnet": lambda: calibrated(torchvision.models.regnet_y_400mf(), 96),
    "convnext": lambda: (from_timm("convnext_atto"), (torch.randn(1, 3, 64, 64),)),
    "vit": lambda: (from_timm("vit_tiny_patch16_224"), (torch.randn(1, 3, 224, 224),)),
    "bert": lambda: (Bert(), (torch.randint(500, (2, 12)), (torch.arange(24).reshape(2, 12) < 20).long())),
    "unet": lambda: calibrated(UNet(), 48),
    "espcn": lambda: (espcn(), (torch.rand(1, 1, 40, 56),)),
}


def download_minilm(path):
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(hf_hub_download(name, "onnx/model.onnx"), path)
    tokens = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json")).encode(SENTENCE)
    return [np.array([row], np.int64) for row in (tokens.ids, tokens.attention_mask, tokens.type_ids)]


def quantize(path, feeds):
    from onnxruntime.quantization import QuantFormat, quantize_static

    class Samples:
        remaining = [feeds]

        def get_next(self):
            return self.remaining.pop() if self.remaining else None

    quantize_static(path, path, Samples(), quant_format=QuantFormat.QDQ, per_channel=True)


def open_session(path):
    options = onnxruntime.SessionOptions()
    # Its fused int8 kernels saturate 16-bit sums on some processors.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def export(name, folder):
    model_name, _, variant = name.partition("-")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.onnx"
    if model_name == "minilm":
        inputs = download_minilm(path)
    else:
        torch.manual_seed(1)
        model, examples = MODELS[model_name]()
        torch.onnx.export(model.eval(), examples, path, dynamo=variant == "dynamo", verbose=False)
        inputs = [example.numpy() for example in examples]
    feeds = {port.name: array for port, array in zip(open_session(path).get_inputs(), inputs)}
    if variant == "qdq":
        quantize(path, feeds)
    write_case(folder, inputs, open_session(path).run(None, feeds))


if __name__ == "__main__":
    everything = ["minilm", *MODELS, *(f"{name}-dynamo" for name in MODELS), "resnet18-qdq", "mobilenetv2-qdq"]
    for name in sys.argv[2:] or everything:
        print(name, flush=True)
        export(name, Path(sys.argv[1]) / name)
