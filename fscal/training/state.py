"""One safetensors file with all that a run needs to go on: weights, Adam's moments and the loss scale."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from fscal.annotations.parsing import parse_json
from fscal.errors import InputError
from fscal.files import atomic_path
from fscal.training.corpus import Corpus
from fscal.training.runs import saving
from fscal.training.step import Learner

log = logging.getLogger(__name__)

FORMAT, VERSION = "fscal-training-state", "1"
_MEAN_DRIFT = 1e-3  # in standard deviations: far above another device's rounding


@dataclass(frozen=True)
class Progress:
    iteration: int  # the last one finished
    episodes: int  # in an iteration, over all processes
    data: str
    scaler: dict[str, int | float]


def data_digest(corpus: Corpus) -> str:
    """Changes with the annotations and the features, but not when their folder moves."""
    instances = [
        (Path(i.video).name, i.start_s, i.end_s, i.action)
        for sampler in (corpus.training, corpus.validation)
        for i in sampler.usable_instances()
    ]
    return hashlib.sha256(json.dumps([corpus.inputs.key, instances]).encode()).hexdigest()


class StateFile:
    def __init__(self, path: Path, learner: Learner, corpus: Corpus, episodes: int):
        self._path, self._learner, self._data, self._episodes = path, learner, data_digest(corpus), episodes

    def save(self, iteration: int) -> None:
        learner = self._learner
        tensors = {f"network.{name}": tensor for name, tensor in learner.network.state_dict().items()}
        for index, moments in learner.optimizer.state_dict()["state"].items():
            tensors |= {f"adam.{index}.{name}": tensor for name, tensor in moments.items()}
        progress = Progress(iteration, self._episodes, self._data, learner.scaler.state_dict())
        metadata = {"format": FORMAT, "version": VERSION, "progress": json.dumps(asdict(progress))}
        content = save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, metadata)
        with saving(self._path), atomic_path(self._path) as scratch:
            scratch.write_bytes(content)

    def restore(self) -> int | None:
        """The last iteration finished, or None if nothing was saved yet."""
        if not self._path.exists():
            return None
        progress, tensors = self._read()
        if progress.data != self._data or self._has_other_features(tensors):
            raise InputError(f"{self._path}: the annotations or the features have changed since it was saved")
        if progress.episodes != self._episodes:
            log.warning("an iteration had %d episodes, and now has %d", progress.episodes, self._episodes)
        weights, moments = {}, defaultdict[int, dict[str, Tensor]](dict)
        optimizer, scaler = self._learner.optimizer, self._learner.scaler
        try:
            for key, tensor in tensors.items():
                if key.startswith("adam."):
                    _, index, name = key.split(".")
                    moments[int(index)][name] = tensor
                else:
                    weights[key.removeprefix("network.")] = tensor
            self._learner.network.load_state_dict(weights)
        except (RuntimeError, ValueError):
            raise InputError(f"{self._path}: its tensors do not fit the network of these settings") from None
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        if progress.scaler:
            scaler.load_state_dict(progress.scaler)
        return progress.iteration

    def _has_other_features(self, saved: Mapping[str, Tensor]) -> bool:
        """Precomputed ones are named by their timing alone, but the stem has just measured their mean."""
        network = self._learner.network
        if not network.config.features:
            return False
        mean, scale = (network.get_buffer(f"stem.{name}").cpu() for name in ("mean", "scale"))
        before = saved.get("network.stem.mean", mean)
        return before.shape != mean.shape or bool(((before - mean) * scale).abs().median() > _MEAN_DRIFT)

    def _read(self) -> tuple[Progress, dict[str, Tensor]]:
        try:
            with safe_open(self._path, "pt") as file:
                metadata = file.metadata() or {}
                if (metadata.get("format"), metadata.get("version")) != (FORMAT, VERSION):
                    raise InputError(f"{self._path}: not a training state of version {VERSION}")
                # Copies, since the mapped file is about to be replaced.
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise InputError(f"{self._path}: damaged, so the run cannot be resumed ({error})") from None
        return parse_json(metadata.get("progress", ""), Progress, self._path), tensors
