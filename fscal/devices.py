"""Where the work runs."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fscal import ops
from fscal.errors import FatalError, InputError

log = logging.getLogger(__name__)


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, once it is known to work; by default a GPU where fscal's kernels run on one."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name is not None and str(name) not in known:
        raise InputError(f"device {name} is not available; choose from {', '.join(known)}")
    device = torch.device(name or ("cuda" if gpus else "cpu"))
    if device.type == "cuda":
        try:
            _run_a_kernel(device)
        except (RuntimeError, AssertionError) as error:
            reason = str(error).splitlines()[0]
            if name is not None:
                raise InputError(f"device {name} cannot be used: {reason}") from error
            log.warning("using the CPU, since the GPU cannot be used: %s", reason)
            return torch.device("cpu")
    return device


def _run_a_kernel(device: torch.device) -> None:
    """A build without CUDA, or without this card's architecture, must fail now and not hours into a run."""
    segments = torch.ones(1, 2, device=device)
    ops.segment_iou(segments, segments).item()


@contextmanager
def blaming_device(device: torch.device) -> Iterator[None]:
    """After most CUDA errors the process cannot use its GPU again, so all later work would fail too."""
    try:
        yield
    except RuntimeError as error:
        is_device_fault = isinstance(error, torch.AcceleratorError) or re.search(
            r"CUDA (driver )?error|cuDNN error|CU(BLAS|DNN|SOLVER)_STATUS", str(error)
        )
        if not is_device_fault:
            raise
        raise FatalError(f"device {device} failed: {str(error).strip().splitlines()[0]}") from None
