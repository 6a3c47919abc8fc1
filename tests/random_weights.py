"""A small network with DINOv2's architecture and random weights, so that `deep` is tested offline."""

import json

import numpy as np
from safetensors.numpy import save_file


def save_random_weights(folder, seed=0, depth=3, width=384, hidden=64):
    """Write `folder`/model.safetensors. The blocks change little, so features follow a patch's pixels."""
    rng, tensors = np.random.default_rng(seed), {}

    def linear(name, *shape):
        tensors[f"{name}.weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        tensors[f"{name}.bias"] = rng.normal(0, 0.02, shape[0])

    def norm(name):
        tensors[f"{name}.weight"], tensors[f"{name}.bias"] = np.ones(width), np.zeros(width)

    tensors["embeddings.cls_token"] = rng.normal(0, 0.02, (1, 1, width))
    tensors["embeddings.position_embeddings"] = rng.normal(0, 0.02, (1, 1 + 4 * 4, width))
    linear("embeddings.patch_embeddings.projection", width, 3, 14, 14)
    tensors["embeddings.patch_embeddings.projection.bias"] = rng.normal(0, 0.5, width)
    norm("layernorm")
    for block in (f"encoder.layer.{number}" for number in range(depth)):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            linear(f"{block}.attention.{name}", width, width)
        linear(f"{block}.mlp.fc1", hidden, width)
        linear(f"{block}.mlp.fc2", width, hidden)
        for number in (1, 2):
            norm(f"{block}.norm{number}")
            tensors[f"{block}.layer_scale{number}.lambda1"] = np.full(width, 0.2)
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: one.astype(np.float16) for name, one in tensors.items()}, folder / "model.safetensors")
    return folder


def save_random_siglip(folder, width=128, hidden=64):
    """Write the files of a SigLIP with two blocks in each tower, which knows the words `red` and `fox`."""
    shapes = {
        "vision_model.embeddings.patch_embedding": (width, 3, 16, 16),
        "vision_model.head.attention.out_proj": (width, width),
        "text_model.head": (width, width),
        **dict.fromkeys(("vision_model.post_layernorm", "vision_model.head.layernorm"), (width,)),
        "text_model.final_layer_norm": (width,),
    }
    blocks = [f"{tower}_model.encoder.layers.{number}" for tower in ("vision", "text") for number in (0, 1)]
    for block in blocks:
        shapes |= {f"{block}.self_attn.{part}_proj": (width, width) for part in ("q", "k", "v", "out")}
        shapes |= {f"{block}.layer_norm{number}": (width,) for number in (1, 2)}
    for block in (*blocks, "vision_model.head"):
        shapes |= {f"{block}.mlp.fc1": (hidden, width), f"{block}.mlp.fc2": (width, hidden)}
    shapes = {f"{name}.weight": shape for name, shape in shapes.items()}
    shapes["vision_model.head.attention.in_proj_weight"] = 3 * width, width
    shapes |= {name.replace("weight", "bias"): shape[:1] for name, shape in shapes.items()}
    shapes["vision_model.head.probe"] = 1, 1, width
    for name, rows in ("vision_model", 196), ("text_model", 8):
        shapes[f"{name}.embeddings.position_embedding.weight"] = rows, width
    shapes["text_model.embeddings.token_embedding.weight"] = 4, width
    rng, tensors = np.random.RandomState(0), {}
    for name, shape in shapes.items():
        spread = 0.2 if len(shape) == 1 else 1 if "probe" in name else np.prod(shape[1:]) ** -0.5
        tensors[name] = rng.normal("norm" in name and "weight" in name, spread, shape).astype(np.float32)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    model = {"type": "WordLevel", "vocab": {"?": 0, "</s>": 1, "red": 2, "fox": 3}, "unk_token": "?"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
