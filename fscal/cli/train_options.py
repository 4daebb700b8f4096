"""The training command's options. Flags override a settings file, which overrides the preset."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from fscal.errors import InputError
from fscal.network.config import NetworkConfig
from fscal.training.config import RunConfig, TrainingConfig
from fscal.training.presets import Settings, starting_settings
from fscal.training.runs import SETTINGS_FILE, saving
from fscal.training.settings_file import option_name, read_settings, write_settings

_DEFAULT_RUN = RunConfig()


@dataclass(frozen=True)
class Options:
    """Train the few-shot network. With no arguments, on a small generated data set."""

    data: Path | None = None
    """A folder with annotations.json, in ActivityNet's layout, and videos/."""
    out: Path | None = None
    """A new folder for the run. None: the first free runs/NAME-N."""
    resume: bool = False
    """Go on with the run in --out, with its settings. If it holds none yet, start one."""
    settings: Path | None = None
    """A TOML file of options, such as `learning-rate = 3e-4`. Flags override it."""
    preset: Literal["recommended", "paper", "demo"] | None = None
    """The values that the options below start from. None: recommended, or demo without --data."""
    device: str | None = None
    """cpu, cuda or cuda:N. None: a GPU if there is one."""
    network: Annotated[NetworkConfig, tyro.conf.OmitArgPrefixes] = Settings.network
    training: Annotated[TrainingConfig, tyro.conf.OmitArgPrefixes] = Settings.training
    run: Annotated[RunConfig, tyro.conf.OmitArgPrefixes] = _DEFAULT_RUN


_GROUPS = {"network": NetworkConfig, "training": TrainingConfig, "run": RunConfig}
_TYPES = {
    field.name: field.type
    for group in (Options, *_GROUPS.values())
    for field in fields(group)
    if field.name not in (*_GROUPS, "settings")
}
_PATHS = ("data", "out", "features", "c3d_weights")
_FREE_ON_RESUME = (
    *("iterations", "learning_rate", "drop_after", "max_gradient_norm", "accumulate", "precision"),
    *("validations", *_PATHS, *(field.name for field in fields(RunConfig))),
)


def _with(options: Options, values: Mapping[str, Any]) -> Options:
    def updated(group: Any) -> Any:
        return replace(group, **{f.name: values[f.name] for f in fields(group) if f.name in values})

    return replace(updated(options), **{name: updated(getattr(options, name)) for name in _GROUPS})


def with_backbone(options: Options, backbone: str) -> Options:
    return _with(options, {"backbone": backbone})


def _from_folder(folder: Path, values: Mapping[str, Any]) -> dict[str, Any]:
    """With the paths among them made absolute."""
    return {
        key: type(value)(folder.resolve() / os.path.expanduser(value)) if value and key in _PATHS else value  # noqa: PTH111 (never raises)
        for key, value in values.items()
    }


def _read(path: Path) -> dict[str, Any]:
    return _from_folder(path.parent, read_settings(path, _TYPES))


def _lasting(options: Options) -> dict[str, Any]:
    """What describes the run, on any machine and in any folder."""
    groups = {key: value for name in _GROUPS for key, value in asdict(getattr(options, name)).items()}
    return _from_folder(Path(), {"data": options.data, **groups})


def save_options(options: Options, run: Path) -> None:
    with saving(run / SETTINGS_FILE):
        write_settings(run / SETTINGS_FILE, _lasting(options))


def _check(options: Options, saved: Mapping[str, Any]) -> None:
    Settings(options.network, options.training).check()
    options.run.check()
    if options.resume and options.out is None:
        raise InputError("--resume needs --out, the folder of the run")
    if options.run.tensorboard and not find_spec("tensorboard"):
        raise InputError("--tensorboard needs the extra: pip install 'fscal[tensorboard]'")
    for key, value in _lasting(options).items():
        if key not in _FREE_ON_RESUME and saved.get(key, value) != value:
            raise InputError(
                f"{options.out}: was started with --{option_name(key)} {saved[key]}, "
                f"and cannot be resumed with {value}"
            )


def _keep_pin(options: Options, saved: Mapping[str, Any]) -> Options:
    """The command line that started a run may be repeated, though it names no tag or revision."""
    model, _, revision = options.network.backbone.removeprefix("timm/").partition("@")
    same = rf"(timm/)?{re.escape(model)}(\..+)?@{re.escape(revision) or '.+'}"
    pinned = saved.get("backbone", "")
    return with_backbone(options, pinned) if re.fullmatch(same, pinned) else options


def parse(argv: Sequence[str] | None) -> Options:
    """The flags are read over each new set of defaults, since they also say where those come from."""

    def flags_over(defaults: Options) -> Options:
        return tyro.cli(Options, args=argv, default=defaults, prog="fscal train")

    options, given, saved = flags_over(Options()), {}, {}
    if options.settings:
        given = _read(options.settings)
        options = flags_over(_with(Options(), given))
    if options.resume and options.out and (options.out / SETTINGS_FILE).is_file():
        saved = _read(options.out / SETTINGS_FILE)
    preset = starting_settings(
        options.preset or ("recommended" if options.data else "demo"), options.network.model
    )
    options = flags_over(_with(Options(network=preset.network, training=preset.training), saved | given))
    options = _keep_pin(options, saved)
    _check(options, saved)
    return options
