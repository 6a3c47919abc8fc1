"""The head's network: a U-Net whose coarsest level has a cell for each of the transformer's patches."""

import torch
from torch import nn
from torch.nn.functional import dropout2d, interpolate, pixel_shuffle, relu

from rpca_cli.models.scene.detection.head import CLASSES, CODES, COMPARED, SCENERY, SEMANTIC, TOKENS

_FINE, _MIDDLE, _COARSE = 16, 32, 80
_LOOK, _MEANING = 48, 8


class Residual(nn.Conv2d):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__(width, width, 3, padding=dilation, dilation=dilation)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return relu(values + super().forward(values))


class Head(nn.Module):
    """From `HeadInputs` to the outline with the body, the presence, the classes and what is recognised."""

    def __init__(self) -> None:
        super().__init__()
        self.look = nn.Conv2d(TOKENS.stop - CODES.start, _LOOK, 1)
        # What the scene and the frame show passes one narrow layer, so that few cameras suffice.
        self.meaning = nn.Conv2d(SCENERY.stop - SCENERY.start, _MEANING, 1)
        self.recognising = nn.Sequential(
            nn.Conv2d(TOKENS.stop - TOKENS.start, 32, 1), nn.ReLU(), nn.Conv2d(32, 1, 1)
        )
        self.fine = nn.Conv2d(COMPARED.stop, _FINE, 4, 2, 1)
        self.middle = nn.Sequential(nn.Conv2d(_FINE, _MIDDLE, 4, 2, 1), nn.ReLU(), Residual(_MIDDLE))
        self.coarse = nn.Conv2d(_MIDDLE, _COARSE, 3, 3)
        self.joining = nn.Conv2d(SCENERY.start + _LOOK + 2 * _MEANING, _COARSE, 1)
        self.near = nn.Sequential(Residual(_COARSE), Residual(_COARSE, 2))
        self.context = nn.Conv2d(_COARSE, _COARSE, 1)
        self.far = nn.Sequential(Residual(_COARSE, 3), Residual(_COARSE))
        self.to_middle = nn.Conv2d(_COARSE, 9 * _MIDDLE, 1)
        self.middle_up = nn.Sequential(nn.ReLU(), Residual(_MIDDLE), Residual(_MIDDLE, 2))
        self.to_fine = nn.Conv2d(_MIDDLE, _FINE, 1)
        self.fine_up = nn.Sequential(nn.ReLU(), Residual(_FINE))
        self.shape, self.presence = nn.Conv2d(_FINE, 8, 1), nn.Conv2d(_MIDDLE, 1, 1)
        self.classes = nn.Conv2d(_COARSE + _LOOK, len(CLASSES), 1)
        for layer in self.shape, self.presence:
            nn.init.constant_(layer.bias, -3)

    def forward(self, planes: torch.Tensor, patches: torch.Tensor) -> tuple[torch.Tensor, ...]:
        features = patches[:, CODES.start :]
        if self.training:
            # Another camera shifts all the features, and lacks some of those that we have come to rely on.
            is_given = features[:, :, :1, :1].abs().sum(1, keepdim=True) > 0
            features = dropout2d(features + 0.25 * is_given * torch.randn_like(features[:, :, :1, :1]), 0.2)
        look = self.look(features)
        recognised = self.recognising(features[:, CODES.stop - CODES.start :])
        meanings = self.meaning(patches[:, SCENERY]), self.meaning(patches[:, CODES][:, SEMANTIC])
        fine = relu(self.fine(planes))
        middle = self.middle(fine)
        joined = self.joining(torch.cat([patches[:, : SCENERY.start], look, *meanings], 1))
        coarse = self.near(relu(self.coarse(middle) + joined))
        # The whole frame tells one object from a change that is everywhere.
        coarse = self.far(coarse + self.context(coarse.mean((2, 3), keepdim=True)).expand_as(coarse))
        middle = self.middle_up(middle + pixel_shuffle(self.to_middle(coarse), 3))
        fine = self.fine_up(fine + interpolate(self.to_fine(middle), scale_factor=2.0))
        classes = self.classes(torch.cat([coarse, look], 1))
        return pixel_shuffle(self.shape(fine), 2), self.presence(middle), classes, recognised
