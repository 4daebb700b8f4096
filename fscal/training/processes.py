"""The processes that train together: one, or all that `torchrun` started."""

import json
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import torch
from torch import distributed
from torch.nn import functional

from fscal.devices import choose_device
from fscal.errors import InputError

_PATIENCE = timedelta(hours=24)  # one process may extract features for much longer than another


def own_device(name: str | None) -> torch.device:
    """Choosing runs a kernel, which in all of torchrun's processes would open the first GPU."""
    if name != "cpu" and 0 <= (rank := int(os.environ.get("LOCAL_RANK", -1))) < torch.cuda.device_count():
        with suppress(RuntimeError):  # choosing says why
            torch.cuda.set_device(rank)
    return choose_device(name)


class Processes:
    def __init__(self, device: torch.device):
        self.device, self.index, self.count = device, 0, 1
        if "LOCAL_RANK" in os.environ:
            self._join(int(os.environ["LOCAL_RANK"]), int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        self.is_main = self.index == 0

    def _join(self, local_rank: int, here: int) -> None:
        if self.device.index is not None:
            raise InputError(f"--device {self.device}: under torchrun each process has its own GPU; use cuda")
        if self.device.type == "cuda":
            if here > (gpus := torch.cuda.device_count()):
                raise InputError(
                    f"--nproc-per-node {here}: each process needs a GPU, and this machine has {gpus}"
                )
            self.device = torch.device("cuda", local_rank)  # a loading thread has its own current GPU
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            distributed.init_process_group(
                "nccl" if self.device.type == "cuda" else "gloo", timeout=_PATIENCE
            )
            self.index, self.count = distributed.get_rank(), distributed.get_world_size()

    def share[T](self, items: Sequence[T]) -> Sequence[T]:
        """Each item goes to exactly one process. `DistributedSampler` would repeat some to even them out."""
        return items[self.index :: self.count]

    def gather(self, value: Any) -> list[Any]:
        """Every process's value. They travel as JSON, where `all_gather_object` would pickle."""
        if self.count == 1:
            return [value]
        text = torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8).to(self.device)
        longest = torch.tensor(len(text), device=self.device)
        distributed.all_reduce(longest, distributed.ReduceOp.MAX)
        text = functional.pad(text, (0, int(longest) - len(text)), value=ord(" "))
        texts = [torch.empty_like(text) for _ in range(self.count)]
        distributed.all_gather(texts, text)
        return [json.loads(each.cpu().numpy().tobytes()) for each in texts]

    def on_main(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Run it in the main process alone. All of them wait, and get its result or its refusal."""
        try:
            own = action(*arguments) if self.is_main else None
        except InputError as error:
            self.gather((None, str(error)))
            raise
        result, refusal = self.gather((own, None))[0]
        if refusal:
            raise InputError(refusal)
        return result

    def hush_others(self) -> None:
        if not self.is_main:
            logging.getLogger("fscal").setLevel(logging.WARNING)

    def wait(self) -> None:
        self.gather(None)

    def part(self) -> None:
        """From here on, no process waits for another."""
        self.wait()
        if self.count > 1:
            distributed.destroy_process_group()
