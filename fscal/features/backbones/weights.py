"""Finding, downloading and reading a pretrained model's file. One that is on disk costs no network call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from fscal.errors import FatalError


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub lets its HTTP client's errors through, and they are not OSErrors
        raise FatalError(f"{what}: {str(error).strip() or type(error).__name__}".splitlines()[0]) from error


def hub_file(repository: str, names: Sequence[str], revision: str | None = None) -> Path:
    """The first of `names` that the repository has, in a folder that is named after its revision.

    Without `revision`, one that is already downloaded, or else the newest.
    """
    from huggingface_hub import constants, errors, hf_hub_download

    # The cache is read directly, because the hub's client can go online even for a file that it has.
    folder = Path(constants.HF_HUB_CACHE).expanduser() / f"models--{repository.replace('/', '--')}"
    with failing_as(f"{folder}: cannot read the model"):
        revisions = [revision] if revision else _downloaded_revisions(folder)
        paths = [folder / "snapshots" / each / name for each in revisions for name in names]
        if found := next(filter(Path.is_file, paths), None):
            return found
    link = next(filter(Path.is_symlink, paths), None)
    missing = f"{link}: a link with no file behind it;" if link else f"{repository}:"
    with failing_as(f"{missing} cannot download the model from huggingface.co"):
        for name in names[:-1]:
            try:
                return Path(hf_hub_download(repository, name, revision=revision))
            except errors.EntryNotFoundError as error:
                if isinstance(error, errors.LocalEntryNotFoundError):  # the hub gave no answer
                    raise
        return Path(hf_hub_download(repository, names[-1], revision=revision))


def _downloaded_revisions(folder: Path) -> list[str]:
    """The last download of the main branch comes first."""
    main = folder / "refs" / "main"
    latest = main.read_text().strip() if main.is_file() else None
    return sorted((path.name for path in folder.glob("snapshots/*")), key=lambda name: (name != latest, name))


def read_weights(path: Path) -> dict[str, Tensor]:
    """Nothing in the file is ever run."""
    with failing_as(f"{path}: cannot read the model"):
        path.open("rb").close()  # a missing permission is no damage
    try:
        is_safe = path.suffix == ".safetensors"
        weights = load_file(path) if is_safe else torch.load(path, "cpu", weights_only=True)
    except Exception:  # unpickling can raise anything
        weights = None
    if not isinstance(weights, dict) or not weights:  # given none, timm would download its own
        raise FatalError(f"{path.resolve()}: damaged model; delete it and run again")
    return weights
