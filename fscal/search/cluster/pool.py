"""How many workers a cluster's machines hold, and how many cores each gets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fscal.errors import InputError

_WORKER_BYTES = 2e9  # the model and libraries take 1.5e9, and a long video its features


@dataclass(frozen=True)
class Pool:
    size: int
    cpus_each: int


def plan_pool(nodes: Sequence[Mapping[str, float]], videos: int, on_gpu: bool) -> Pool:
    """A worker for each GPU, or else for each core; fewer and wider ones if videos or memory are short."""
    usable = [node for node in nodes if node.get("CPU", 0) >= 1 and (node.get("GPU", 0) >= 1 or not on_gpu)]
    if not usable:
        raise InputError(f"the cluster has no {'GPU; try --device cpu' if on_gpu else 'CPU to work on'}")
    cores = [int(node["CPU"]) for node in usable]
    limits = [max(1, int(node.get("memory", 0) / _WORKER_BYTES)) for node in usable]
    if on_gpu:
        limits = [min(limit, int(node["GPU"])) for limit, node in zip(limits, usable, strict=True)]
    # Ray places workers by their cores, so only their width keeps too many off a machine.
    shares = [count / limit for count, limit in zip(cores, limits, strict=True)]
    narrowest = max(1, math.floor(min(shares))) if on_gpu else math.ceil(max(shares))
    cpus = min(max(narrowest, sum(cores) // videos), min(cores))
    slots = sum(min(count // cpus, limit) for count, limit in zip(cores, limits, strict=True))
    return Pool(min(slots, videos), cpus)
