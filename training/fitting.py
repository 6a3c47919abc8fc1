"""The optimiser and the training loop that the networks share, and writing a network as ONNX."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

_WARM_UP, _COOL_DOWN = 60, 0.6


class Muon(torch.optim.Optimizer):
    """Momentum whose steps are orthogonalised (Jordan et al., 2024). PyTorch's own takes no convolutions."""

    def __init__(self, weights: list[nn.Parameter]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            momentum = (
                self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.08)
            )
            step = weight.grad.lerp(momentum, 0.92).flatten(1)
            step = step / (step.norm() + 1e-7)
            for _ in range(5):
                gram = step @ step.T
                step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
            weight.mul_(1 - 0.1 * rate).sub_(step.view(weight.shape), alpha=rate * 0.2 * step.shape[1] ** 0.5)


def fit(
    network: nn.Module, loss: Callable[[], torch.Tensor], steps: int, rate: float, checkpoint: Path
) -> nn.Module:
    """Minimise `loss`, which draws its own batch. Returns the moving average of the weights, and saves it."""
    hidden = [weight for weight in network.parameters() if weight.ndim == 4 and len(weight) > 4]
    others = [weight for weight in network.parameters() if all(weight is not one for one in hidden)]
    optimisers = Muon(hidden), torch.optim.AdamW(others, weight_decay=0)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
    started, total = time.monotonic(), 0.0
    for step in range(1, steps + 1):
        network.zero_grad()
        value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(
                step / _WARM_UP, 1, 0.02 + (1 - step / steps) / _COOL_DOWN
            )
            optimiser.step()
        average.update_parameters(network)
        total += value.item()
        if step % 100 == 0 or step == steps:
            print(
                f"step {step} of {steps}: loss {total / 100:.3f}, {time.monotonic() - started:.0f} s",
                flush=True,
            )
            torch.save(average.module.state_dict(), checkpoint)
            total = 0.0
    return average.module.eval()


def export(network: nn.Module, inputs: dict[str, tuple[int, ...]], outputs: list[str], path: Path) -> None:
    """`inputs` has an example of each one's shape. It takes any number of rows and columns."""
    free = {name: {2: f"{name} rows", 3: f"{name} columns"} for name in (*inputs, *outputs)}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(torch.zeros(1, *shape) for shape in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=free,
            opset_version=17,
            dynamo=False,
        )
