"""One step of the optimizer. It leaves its results on the device, so the host never waits for a GPU."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from fscal.errors import InputError
from fscal.network.base import Model, Targets, Window
from fscal.training.config import TrainingConfig
from fscal.training.processes import Processes

_BIAS_RATE = 2


@dataclass(frozen=True)
class Lesson:
    """One episode's tensors, and the seed of the random numbers that the network draws for it."""

    query: Window
    supports: Tensor | None
    targets: Targets
    seed: int
    video: str = ""  # these two name it in a message
    label: str = ""


@dataclass(frozen=True)
class Outcome:
    losses: list[dict[str, Tensor]]  # of each lesson, with their "total"
    gradient_norm: Tensor  # before clipping


class Learner:
    def __init__(self, network: Model, config: TrainingConfig, processes: Processes):
        self.network, self._config, self._device = network, config, processes.device
        self._dtype: torch.dtype = getattr(torch, config.precision)
        is_old_gpu = self._device.type == "cuda" and torch.cuda.get_device_capability(self._device) < (8, 0)
        if is_old_gpu and self._dtype == torch.bfloat16:
            raise InputError("--precision bfloat16: this GPU lacks it; use float16")
        # The stage, and a baseline's number of supports, decide which parameters an episode uses.
        varies = config.proposal_iterations > 0 or network.config.model != "common"
        self._parallel = (
            DistributedDataParallel(network, find_unused_parameters=varies) if processes.count > 1 else None
        )
        # A saved state numbers Adam's moments in this order.
        self._trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        weights = [parameter for parameter in self._trained if parameter.ndim > 1]
        biases = [parameter for parameter in self._trained if parameter.ndim <= 1]
        self.optimizer = torch.optim.Adam(weights, weight_decay=config.weight_decay, fused=True)
        self.optimizer.add_param_group({"params": biases, "weight_decay": 0})
        self.scaler = torch.amp.GradScaler(self._device.type, enabled=self._dtype == torch.float16)

    def _losses(self, network: nn.Module, lesson: Lesson) -> dict[str, Tensor]:
        # `torch.manual_seed` would also format a stack trace for each backend that is not in use.
        torch.default_generator.manual_seed(lesson.seed)
        if self._device.type == "cuda":
            torch.cuda.manual_seed_all(lesson.seed)
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            return network(lesson.query, lesson.supports, lesson.targets, self._config)

    def step(self, lessons: Sequence[Lesson], rate: float) -> Outcome:
        """Follow the mean gradient of these lessons and of the other processes'."""
        self.optimizer.zero_grad()
        found = []
        for number, lesson in enumerate(lessons, 1):
            with self._parallel.no_sync() if self._parallel and number < len(lessons) else nullcontext():
                losses = self._losses(self._parallel or self.network, lesson)
                total = torch.stack(list(losses.values())).sum()
                self.scaler.scale(total / len(lessons)).backward()
            found.append({name: loss.detach() for name, loss in (losses | {"total": total}).items()})
        self.scaler.unscale_(self.optimizer)
        norm = nn.utils.clip_grad_norm_(self._trained, self._config.max_gradient_norm or math.inf)
        weights, biases = self.optimizer.param_groups
        weights["lr"], biases["lr"] = rate, _BIAS_RATE * rate
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return Outcome(found, norm)

    @torch.no_grad()
    def is_sound(self, lesson: Lesson) -> bool:
        """A step with a finite loss can still leave weights so large that the next one overflows."""
        tensors = (*self._losses(self.network, lesson).values(), *self._trained)
        return bool(torch.stack([tensor.isfinite().all() for tensor in tensors]).all())
