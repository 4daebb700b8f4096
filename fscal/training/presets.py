"""Whole sets of settings: the recommended ones, the demo's and the paper's."""

from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter, ValidationError

from fscal.errors import InputError
from fscal.network.config import C3D, SEQUENCE_MODELS, ModelName, NetworkConfig
from fscal.training.config import TrainingConfig


@dataclass(frozen=True)
class Settings:
    network: NetworkConfig = NetworkConfig()  # noqa: RUF009 (frozen)
    training: TrainingConfig = TrainingConfig()  # noqa: RUF009 (frozen)

    def check(self) -> None:
        """Name the first value that is out of its range, by its option."""
        try:
            TypeAdapter(Settings).validate_python(asdict(self))
        except ValidationError as error:
            first = error.errors()[0]
            option = str(first["loc"][1]).replace("_", "-")
            raise InputError(f"--{option} {first['input']}: {first['msg'].lower()}") from None
        if conflict := self._conflict():
            raise InputError(conflict)

    def _conflict(self) -> str | None:
        network = self.network
        if network.model in SEQUENCE_MODELS and self.training.proposal_iterations:
            return f"--proposal-iterations: the model {network.model} has no proposal stage"
        return network.conflict()


PRESETS = {
    "recommended": Settings(),
    "demo": Settings(
        NetworkConfig(backbone="motion", channels=64, proposal_channels=64, head_channels=128, proposals=32),
        TrainingConfig(iterations=900, training_proposals=32, rois=32, validations=3, validation_episodes=48),
    ),
    "paper": Settings(
        NetworkConfig(
            backbone=C3D,
            channels=512,
            projection="learned",
            similarity_reach=0,
            proposal_channels=512,
            proposals=300,
            roi_bins=1,
            head_channels=4096,
            proposal_weight=0.0,
            final_nms=0.4,
            window_steps=96,
            window_stride=0.25,
            trim_windows=False,
        ),
        TrainingConfig(
            iterations=40_000,
            proposal_iterations=10_000,  # the paper does not say how long its first stage is
            learning_rate=1e-5,
            weight_decay=5e-4,
            max_gradient_norm=None,
            vary_shots=False,
            negative_share=0.0,
            shuffle_channels=False,
            anchor_samples=64,
            training_ranked_anchors=12_000,
            training_proposals=2000,
            rois=128,
            foreground_share=0.5,
            validations=20,
            validation_episodes=1500,
        ),
    ),
}

_C3D_RATES = {"feng": 1e-3, "sst": 1e-3, "zhang-style": 1e-4}
# With a frozen encoder, as chosen on validation classes: rate, times the iterations, shuffled channels.
_TUNED = {
    "feng": (3e-4, 3, True),
    "sst": (3e-4, 3, True),
    "zhang-style": (3e-4, 3, False),
    "hu": (3e-4, 1, False),
    "hu-similarity": (3e-4, 1, False),
}


def for_model(settings: Settings, model: ModelName) -> Settings:
    """The settings, with what that model needs changed."""
    network, training = replace(settings.network, model=model), settings.training
    if network.uses_c3d:
        training = replace(training, learning_rate=_C3D_RATES.get(model, training.learning_rate))
    elif model in _TUNED:
        rate, times, shuffled = _TUNED[model]
        iterations = times * training.iterations
        training = replace(training, learning_rate=rate, iterations=iterations, shuffle_channels=shuffled)
    if model in SEQUENCE_MODELS:
        training = replace(training, proposal_iterations=0)
    if model == "feng":
        training = replace(training, shots=1)
    if model == "zhang-style":  # its scores add up to one, so it cannot say that an action is absent
        training = replace(training, negative_share=0.0)
        network = replace(network, still_supports=network.backbone != "motion")  # which is blind to a still
    return Settings(network, training)


def starting_settings(preset: str, model: ModelName) -> Settings:
    return for_model(PRESETS[preset], model)
