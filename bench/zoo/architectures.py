"""The networks that bench/zoo/catalogue.ts lists, with seeded weights.

Each library is imported only by the models that come from it, since an import takes seconds in each of many processes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from image_networks import Upscaler, latent_decoder, style_transfer
from torch import Tensor, nn

CALIBRATION_BATCH = 4


class OneTensor(nn.Module):
    """Gives a model with named arguments and results the interface of one tensor to one tensor."""

    def __init__(self, inner: nn.Module, argument: str, result: str) -> None:
        super().__init__()
        self.inner, self.argument, self.result = inner, argument, result

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(**{self.argument: x})[self.result]


def from_torchvision(name: str, **options: Any) -> nn.Module:
    from torchvision.models import get_model

    return get_model(name, weights=None, **options)


def from_timm(name: str, **options: Any) -> nn.Module:
    from timm import create_model

    return create_model(name, pretrained=False, **options)


def deeplab() -> nn.Module:
    return OneTensor(from_torchvision("deeplabv3_mobilenet_v3_large", weights_backbone=None), "x", "out")


def minilm() -> nn.Module:
    from transformers import BertConfig, BertModel

    config = BertConfig(num_hidden_layers=6, num_attention_heads=12, hidden_size=384, intermediate_size=1536)
    return OneTensor(BertModel(config, add_pooling_layer=False), "inputs_embeds", "last_hidden_state")


def llama() -> nn.Module:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        hidden_size=576,
        intermediate_size=1536,
        vocab_size=49152,
        use_cache=False,
    )
    return OneTensor(LlamaForCausalLM(config), "inputs_embeds", "logits")


def whisper_encoder() -> nn.Module:
    from transformers.models.whisper.modeling_whisper import WhisperConfig, WhisperEncoder

    config = WhisperConfig(encoder_layers=4, encoder_attention_heads=6, d_model=384, encoder_ffn_dim=1536)
    return OneTensor(WhisperEncoder(config), "input_features", "last_hidden_state")


ARCHITECTURES: dict[str, Callable[[], nn.Module]] = {
    "resnet50": partial(from_torchvision, "resnet50"),
    "resnext50": partial(from_torchvision, "resnext50_32x4d"),
    "densenet121": partial(from_torchvision, "densenet121"),
    "efficientnet_b0": partial(from_torchvision, "efficientnet_b0"),
    # At its usual initial scale of 1e-6, no block would show in the output.
    "convnext_tiny": partial(from_timm, "convnext_tiny", ls_init_value=0.5),
    "deeplab_v3": deeplab,
    "style_512": style_transfer,
    "vit_small": partial(from_timm, "vit_small_patch16_224"),
    "minilm_128": minilm,
    "llama_135m_token": llama,
    "tiny_sr_1080p": partial(Upscaler, channels=16, layers=4),
    "compact_sr_540p": partial(Upscaler, channels=64, layers=17),
    "whisper_encoder": whisper_encoder,
    "latent_decoder": latent_decoder,
    "swin_tiny": partial(from_timm, "swin_tiny_patch4_window7_224"),
    "shufflenet_v2": partial(from_torchvision, "shufflenet_v2_x1_0"),
}


def calibrate(model: nn.Module, shape: list[int]) -> None:
    """Gives batch norms the statistics of real activations, which would otherwise fade or explode with depth."""
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        # One batch replaces the running statistics. A gain below 1 keeps rounding errors from growing layer by layer.
        norm.momentum = 1.0
        nn.init.constant_(norm.weight, 0.5)
        nn.init.constant_(norm.bias, 0.5)
    if norms:
        model.train()
        model(torch.randn(CALIBRATION_BATCH, *shape[1:]))


def build(name: str, shape: list[int]) -> tuple[nn.Module, Tensor]:
    """A model and its input, the same in every process."""
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    model = ARCHITECTURES[name]()
    calibrate(model, shape)
    return model.eval(), torch.randn(shape)
