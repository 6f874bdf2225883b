"""Networks from image to image, which the libraries do not hold."""

from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.branch = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


class Upscaler(nn.Module):
    """Doubles an image: a chain of 3×3 layers at the low resolution corrects the nearest pixel."""

    def __init__(self, channels: int, layers: int) -> None:
        super().__init__()
        widths = [3, *[channels] * layers, 12]
        self.correction = nn.Sequential()
        for layer, (before, after) in enumerate(zip(widths, widths[1:])):
            convolution = nn.Conv2d(before, after, kernel_size=3, padding=1)
            # The default initialization would let the signal fade along the chain.
            nn.init.kaiming_normal_(convolution.weight, a=0.25)
            self.correction.extend([convolution, nn.PReLU(after) if layer < layers else nn.PixelShuffle(2)])
        self.nearest = nn.Upsample(scale_factor=2)

    def forward(self, image: Tensor) -> Tensor:
        return self.correction(image) + self.nearest(image)


def style_transfer() -> nn.Module:
    """The fast style transfer of Johnson and others, with reflect padding and instance norms."""

    def reflected(before: int, after: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
        return [nn.ReflectionPad2d(kernel // 2), nn.Conv2d(before, after, kernel, stride)]

    def activation(channels: int) -> list[nn.Module]:
        return [nn.InstanceNorm2d(channels, affine=True), nn.ReLU()]

    layers = reflected(3, 32, kernel=9) + activation(32)
    for channels in (64, 128):
        layers += reflected(channels // 2, channels, stride=2) + activation(channels)
    for _ in range(5):
        branch = reflected(128, 128) + activation(128) + reflected(128, 128)
        layers.append(Residual(*branch, nn.InstanceNorm2d(128, affine=True)))
    for channels in (64, 32):
        layers += [nn.Upsample(scale_factor=2), *reflected(2 * channels, channels), *activation(channels)]
    return nn.Sequential(*layers, *reflected(32, 3, kernel=9))


def latent_decoder() -> nn.Module:
    """Decodes four latent channels to an image eight times as large, by group norms and transposed convolutions."""

    def normalized(before: int, after: int) -> list[nn.Module]:
        return [nn.GroupNorm(16, before), nn.SiLU(), nn.Conv2d(before, after, kernel_size=3, padding=1)]

    layers: list[nn.Module] = [nn.Conv2d(4, 256, kernel_size=3, padding=1)]
    for channels in (256, 128, 64):
        layers.append(Residual(*normalized(channels, channels), *normalized(channels, channels)))
        layers.append(nn.ConvTranspose2d(channels, channels // 2, kernel_size=4, stride=2, padding=1))
    return nn.Sequential(*layers, *normalized(32, 3), nn.Tanh())
