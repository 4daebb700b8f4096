"""X-CLIP's image tower (Ni et al., ECCV 2022; MIT licence), run on one frame at a time."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from fscal.features.backbones.pretrained import inference_dtype, normalize_pixels
from fscal.features.backbones.weights import hub_file, read_weights

REPOSITORY = "microsoft/xclip-base-patch32"
REVISION = "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963"
CHANNELS = 512
_PATCH, _HEADS, _LAYERS, _TRAINED_GRID = 32, 12, 12, 7
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class XClip:
    """Frames to unit vectors. Weights load on first use, so a cached search never waits for them.

    A frame's cross-frame message hears only that frame: a feature then never mixes two shots, and a
    still is encoded as a video frame is.
    """

    def __init__(self, size: tuple[int, int], device: torch.device) -> None:
        self.size, self.device, self.dtype = size, device, inference_dtype(device)

    def __call__(self, frames: Tensor) -> Tensor:
        """uint8 RGB [F, *size, 3] -> float32 [F, CHANNELS]."""
        pixels = normalize_pixels(frames.to(self.device), _MEAN, _STD).to(self.dtype)
        patches = pixels.unfold(2, _PATCH, _PATCH).unfold(3, _PATCH, _PATCH).permute(0, 2, 3, 1, 4, 5)
        tokens = self._linear("embeddings.patch_embedding", patches.flatten(3).flatten(1, 2))
        summary = self._weights["embeddings.class_embedding"].expand(len(frames), 1, -1)
        tokens = self._norm("pre_layernorm", torch.cat([summary, tokens], 1) + self._positions)
        for index in range(_LAYERS):
            # Only the summary token is read after the last layer.
            tokens = self._layer(f"encoder.layers.{index}", tokens, 1 if index == _LAYERS - 1 else None)
        projected = self._linear("visual_projection", self._norm("post_layernorm", tokens[:, 0]))
        return functional.normalize(projected.float(), dim=1)

    def _layer(self, name: str, tokens: Tensor, outputs: int | None) -> Tensor:
        message = self._linear(f"{name}.message_fc", tokens[:, :1])
        heard = self._linear(f"{name}.message_attn.v_proj", self._norm(f"{name}.message_ln", message))
        message = message + self._linear(f"{name}.message_attn.out_proj", heard)
        context = self._norm(f"{name}.layer_norm1", torch.cat([tokens, message], 1))
        tokens = tokens[:, :outputs]
        query, key, value = (
            self._linear(f"{name}.self_attn.{part}_proj", rows).unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for part, rows in (("q", context[:, : tokens.shape[1]]), ("k", context), ("v", context))
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = self._linear(f"{name}.self_attn.out_proj", attended).add_(tokens)
        hidden = self._linear(f"{name}.mlp.fc1", self._norm(f"{name}.layer_norm2", tokens))
        # CLIP's activation, x * sigmoid(1.702 x), without a temporary.
        hidden = functional.silu(hidden.mul_(1.702), inplace=True).div_(1.702)
        return self._linear(f"{name}.mlp.fc2", hidden).add_(tokens)

    def _linear(self, name: str, rows: Tensor) -> Tensor:
        weight = self._weights[f"{name}.weight"].flatten(1)
        return functional.linear(rows.contiguous(), weight, self._weights.get(f"{name}.bias"))

    def _norm(self, name: str, rows: Tensor) -> Tensor:
        scale, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(rows, rows.shape[-1:], scale, shift)

    @cached_property
    def _positions(self) -> Tensor:
        trained = self._weights["embeddings.position_embedding.weight"].float()
        grid = trained[1:].T.reshape(1, -1, _TRAINED_GRID, _TRAINED_GRID)
        grid = functional.interpolate(grid, [side // _PATCH for side in self.size], mode="bicubic")
        return torch.cat([trained[:1], grid[0].flatten(1).T]).to(self.dtype)

    @cached_property
    def _weights(self) -> dict[str, Tensor]:
        stored = read_weights(hub_file(REPOSITORY, ["model.safetensors"], REVISION))
        return {
            name.removeprefix("vision_model."): tensor.to(self.device, self.dtype)
            for name, tensor in stored.items()
            if name.startswith(("vision_model.", "visual_projection."))
        }
