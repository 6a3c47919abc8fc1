"""The detector's network: a U-Net (Ronneberger, Fischer and Brox, 2015) with two outputs."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional

from rpca_cli.models.scene.detection.inputs import CHANNELS

LEVELS = (CHANNELS, 16, 0), (16, 32, 1), (32, 48, 1), (48, 80, 2)
# What training leaves a normalised convolution's weights at. The optimiser's steps are sized for it.
_USUAL_WEIGHT = 0.12


class Convolution(nn.Module):
    """With a batch norm. Out of training mode the norm is folded in, which is faster and can still learn."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, side: int = 3) -> None:
        super().__init__()
        self.linear = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        linear, norm = self.linear, self.norm
        if self.training:
            return norm(linear(values))
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = linear.weight * gain[:, None, None, None], norm.bias - norm.running_mean * gain
        return functional.conv2d(values, weight, bias, linear.stride, linear.padding)

    def unfold(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        gain = weight.square().mean((1, 2, 3)).sqrt() / _USUAL_WEIGHT + 1e-6
        self.linear.weight.copy_(weight / gain[:, None, None, None])
        self.norm.running_var.copy_(gain**-2)
        self.norm.bias.copy_(bias)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = Convolution(width, width)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return functional.relu(values + self.branch(values))


class UNet(nn.Module):
    """(N, CHANNELS, H, W) to outline logits, (N, 1, H, W), and presence logits, (N, 1, H/8, W/8).

    Most of the weights lie at the coarse levels, where they cost little time.
    """

    def __init__(self, levels: Sequence[tuple[int, int, int]] = LEVELS) -> None:
        """Each of the four levels has its inputs, its width and its number of residual layers."""
        super().__init__()
        widths = [width for _, width, _ in levels]
        self.down = nn.ModuleList(
            nn.Sequential(Convolution(inputs, width, 2), nn.ReLU(), *(Residual(width) for _ in range(depth)))
            for inputs, width, depth in levels
        )
        self.context = nn.Conv2d(widths[3], widths[3], 1)
        self.narrow = nn.ModuleList(Convolution(wide, width, side=1) for width, wide, _ in levels[:0:-1])
        self.up = nn.ModuleList(Residual(width) for width, _, _ in levels[:0:-1])
        self.outline, self.presence = nn.Conv2d(widths[0], 4, 1), nn.Conv2d(widths[2], 1, 1)
        for head in self.outline, self.presence:
            nn.init.constant_(head.bias, -3)

    @torch.no_grad()
    def load(self, path: Path) -> None:
        """Take the weights of an exported network, whose convolutions stand in the order of `forward`."""
        graph = onnx.load(path).graph
        stored = {one.name: torch.tensor(onnx.numpy_helper.to_array(one)) for one in graph.initializer}
        pairs = [[stored[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Conv"]
        decoder = [
            layer for narrow, up in zip(self.narrow, self.up, strict=True) for layer in (narrow, up.branch)
        ]
        encoder = [layer for layer in self.down.modules() if isinstance(layer, Convolution)]
        layers = [*encoder, self.context, *decoder, self.outline, self.presence]
        for layer, (weight, bias) in zip(layers, pairs, strict=True):
            if isinstance(layer, Convolution):
                layer.unfold(weight, bias)
            else:
                layer.load_state_dict({"weight": weight, "bias": bias})

    def forward(self, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        skips, decoded = [], []
        for level in self.down:
            values = level(values)
            skips.append(values)
        # The wider surroundings tell one object from a change that is everywhere.
        values = functional.relu(
            values + self.context(functional.avg_pool2d(values, 7, 1, 3, count_include_pad=False))
        )
        for narrow, level, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            values = level(functional.interpolate(narrow(values), scale_factor=2.0) + skip)
            decoded.append(values)
        return functional.pixel_shuffle(self.outline(values), 2), self.presence(decoded[0])
