"""Public models that box and outline what a frame shows. They teach the head, and users never fetch them."""

import re
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

OWL, DETR, SAM = "google/owlvit-base-patch32", "facebook/detr-resnet-50", "facebook/sam-vit-base"
_WORDS = {
    "animal": "animal,fox,deer,boar,badger,hare,wild cat,dog,cow,horse,bird,squirrel,mouse,skunk,bear,turkey",
    "person": "person,hiker",
    "vehicle": "car,truck,tractor,quad bike",
}
_COCO = {
    "animal": "bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe",
    "person": "person",
    "vehicle": "bicycle,car,motorcycle,bus,train,truck",
}
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CLIP = (0.481, 0.458, 0.408), (0.269, 0.261, 0.276)
_OWL_SIDE, _DETR_WIDTH, _SAM_SIDE = 768, 640, 512
_MOST_BOXES = 24


class Proposal(NamedTuple):
    """box: left, top, right and bottom, in pixels."""

    object_class: str
    score: float
    box: tuple[float, ...]


def brightened(picture: np.ndarray) -> np.ndarray:
    """The teachers know little of the night. picture: (height, width, 3), bytes."""
    gamma = np.clip(np.log(0.38) / np.log(np.clip(picture.mean() / 255, 0.01, 0.9)), 0.45, 1)
    return cv2.LUT(picture, (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))


def _tensor(picture: np.ndarray, width: int, height: int, levels: tuple = _IMAGENET) -> torch.Tensor:
    scaled = (cv2.resize(picture, (width, height), interpolation=cv2.INTER_CUBIC) / 255 - levels[0]) / levels[
        1
    ]
    return torch.from_numpy(scaled).permute(2, 0, 1)[None].bfloat16()


def _best(classes: list[str], scores: torch.Tensor, boxes: torch.Tensor, shape: tuple) -> list[Proposal]:
    """scores: (boxes, classes). boxes: (boxes, 4), the middle and the size as shares of the frame."""
    best, which = scores.float().max(1)
    middle, half = boxes.float()[:, :2], boxes.float()[:, 2:] / 2
    corners = torch.cat([middle - half, middle + half], 1).clamp(0, 1) * torch.tensor(shape[1::-1] * 2)
    return [
        Proposal(classes[which[at]], best[at].item(), tuple(corners[at].tolist()))
        for at in best.argsort(descending=True)[:_MOST_BOXES]
    ]


@cache
@torch.inference_mode()
def _owl() -> tuple[torch.nn.Module, torch.Tensor, list[str]]:
    model = transformers.OwlViTForObjectDetection.from_pretrained(OWL, dtype=torch.bfloat16).eval()
    prompts = {f"a photo of a {word}": name for name, words in _WORDS.items() for word in words.split(",")}
    text = transformers.AutoTokenizer.from_pretrained(OWL)([*prompts], padding=True, return_tensors="pt")
    queries = model.owlvit.text_projection(model.owlvit.text_model(**text).pooler_output)
    return model, queries[None], [*prompts.values()]


@torch.inference_mode()
def boxes_by_words(picture: np.ndarray) -> list[Proposal]:
    """OWL-ViT's, which knows wild animals."""
    model, queries, classes = _owl()
    grid = model.image_embedder(_tensor(picture, _OWL_SIDE, _OWL_SIDE, _CLIP))[0]
    patches = grid.flatten(1, 2)
    scores = model.class_predictor(patches, queries)[0][0].sigmoid()
    return _best(classes, scores, model.box_predictor(patches, grid)[0], picture.shape)


@cache
def _detr() -> torch.nn.Module:
    """With the library's own ResNet, since the checkpoint's would need timm and torchvision."""
    labels = transformers.PreTrainedConfig.get_config_dict(DETR)[0]["id2label"]
    config = transformers.DetrConfig(
        backbone_config=transformers.ResNetConfig(out_features=["stage4"]), id2label=labels
    )
    weights = {
        _renamed(key): one for key, one in load_file(hf_hub_download(DETR, "model.safetensors")).items()
    }
    return transformers.DetrForObjectDetection.from_pretrained(
        None, config=config, state_dict=weights, dtype=torch.bfloat16
    ).eval()


def _renamed(key: str) -> str:
    part = {"conv": "convolution", "bn": "normalization", "0": "convolution", "1": "normalization"}
    key = re.sub(r"(?<=encoder\.model\.)(conv|bn)1", lambda m: f"embedder.embedder.{part[m[1]]}", key)
    key = re.sub(r"\.layer(\d)\.(\d+)", lambda m: f".encoder.stages.{int(m[1]) - 1}.layers.{m[2]}", key)
    key = re.sub(r"\.(conv|bn)(\d)\.", lambda m: f".layer.{int(m[2]) - 1}.{part[m[1]]}.", key)
    return re.sub(r"downsample\.(\d)", lambda m: f"shortcut.{part[m[1]]}", key)


@torch.inference_mode()
def boxes_of_coco(picture: np.ndarray) -> list[Proposal]:
    """DETR's, which is surer of people and vehicles."""
    model = _detr()
    found = model(_tensor(picture, _DETR_WIDTH, _DETR_WIDTH * picture.shape[0] // picture.shape[1]))
    chances, numbers = found.logits[0].float().softmax(1), {v: k for k, v in model.config.id2label.items()}
    scores = [chances[:, [numbers[word] for word in words.split(",")]].sum(1) for words in _COCO.values()]
    return _best([*_COCO], torch.stack(scores, 1), found.pred_boxes[0], picture.shape)


@cache
def _sam() -> torch.nn.Module:
    """At half its own size, which costs a quarter."""
    model = transformers.SamModel.from_pretrained(SAM, dtype=torch.bfloat16).eval()
    encoder, grid = model.vision_encoder, _SAM_SIDE // 16
    positions = torch.nn.functional.interpolate(encoder.pos_embed.permute(0, 3, 1, 2), grid, mode="bicubic")
    encoder.pos_embed = torch.nn.Parameter(positions.permute(0, 2, 3, 1))
    for layer in encoder.layers:
        # Its own windows of 14 patches would be padded to nearly twice the area.
        layer.window_size = layer.window_size and grid // 2
    encoder.patch_embed.image_size = _SAM_SIDE, _SAM_SIDE
    model.prompt_encoder.image_embedding_size, model.prompt_encoder.input_image_size = (grid, grid), _SAM_SIDE
    model.config.prompt_encoder_config.image_embedding_size = grid
    return model


@torch.inference_mode()
def outlines_in(picture: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """SAM's log odds for each box, (boxes, height, width), and its own guess of their overlap with the truth.

    boxes: (boxes, 4), as in `Proposal`. It is shown only the part of the picture around them.
    """
    size = np.array(picture.shape[1::-1])
    low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    side = np.minimum(max(2 * (high - low).max(), size.max() / 3), size).astype(int)
    start = np.clip((low + high - side) / 2, 0, size - side).astype(int)
    window = np.s_[start[1] : start[1] + side[1], start[0] : start[0] + side[0]]
    prompts = torch.from_numpy((boxes - np.tile(start, 2)) * np.tile(_SAM_SIDE / side, 2))[None].float()
    found = _sam()(
        _tensor(picture[window], _SAM_SIDE, _SAM_SIDE), input_boxes=prompts, multimask_output=False
    )
    logits = np.full((len(boxes), *picture.shape[:2]), -20, np.float32)
    for whole, part in zip(logits, found.pred_masks[0, :, 0].float().numpy(), strict=True):
        whole[window] = cv2.resize(part, tuple(side))
    return logits, found.iou_scores[0, :, 0].float().numpy()


class Answer(NamedTuple):
    """One thing that a frame may show, with each teacher's score for it; 0 where it has none.

    mask: (height, width). `firmness` is the share of it that SAM is sure of.
    """

    object_class: str
    by_words: float
    by_coco: float
    is_given: bool
    box: tuple[float, ...]
    mask: np.ndarray
    quality: float
    firmness: float


def overlap(first: tuple[float, ...], second: tuple[float, ...], of_smaller: bool = False) -> float:
    """The intersection of two boxes over their union, or over the smaller."""
    sides = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    shared, areas = sides.clip(0).prod(), [(box[2] - box[0]) * (box[3] - box[1]) for box in (first, second)]
    return shared / max(min(areas) if of_smaller else sum(areas) - shared, 1e-6)


def _distinct(proposals: list[Proposal]) -> list[Proposal]:
    """Without second boxes on one thing, and boxes on its parts."""
    kept: list[Proposal] = []
    for one in proposals:
        if not any(
            overlap(one.box, other.box) > 0.6
            or (one.object_class == other.object_class and overlap(one.box, other.box, True) > 0.85)
            for other in kept
        ):
            kept.append(one)
    return kept


def answers_for(picture: np.ndarray, given: list[tuple[float, ...]]) -> list[Answer]:
    """`given` are the source's own boxes of animals. They are loose, so a teacher's takes their place."""
    picture = brightened(picture)
    words = boxes_by_words(picture)
    coco = [] if given else boxes_of_coco(picture)
    if given:
        tight = [next((one.box for one in words[:8] if overlap(one.box, box) > 0.45), box) for box in given]
        chosen = [Proposal("animal", 1, box) for box in tight]
    else:
        likely = [one for one in words if one.score > max(0.04, 0.3 * words[0].score)]
        sure = [one for one in coco if one.score > 0.8]
        chosen = _distinct([one for one in likely if one.object_class == "animal"][:1] + sure + likely)[:8]
    if not chosen:
        return []

    def score(box: tuple[float, ...], proposals: list[Proposal]) -> float:
        return max((one.score for one in proposals if overlap(one.box, box) > 0.55), default=0.0)

    logits, qualities = outlines_in(picture, np.array([one.box for one in chosen]))
    return [
        Answer(
            next((other for other in coco if other.score > 0.8 and overlap(other.box, box) > 0.55), one)[0],
            score(box, words),
            score(box, coco),
            bool(given),
            box,
            odds > 0,
            float(quality),
            (odds > 1).sum() / max((odds > -1).sum(), 1),
        )
        for one, odds, quality in zip(chosen, logits, qualities, strict=True)
        for box in [one.box]
    ]
