import subprocess
import sys

import pytest
import torch

from fscal import InputError
from fscal.features.backbones import load_backbone, xclip

CPU = torch.device("cpu")


def pictures(count, size):
    coarse = torch.rand(count, 3, 6, 6, generator=torch.Generator().manual_seed(0))
    return (torch.nn.functional.interpolate(coarse, size, mode="bilinear") * 255).byte().permute(0, 2, 3, 1)


def test_xclip_equals_the_reference_implementation_on_a_static_clip():
    transformers = pytest.importorskip("transformers", reason="the reference implementation is not installed")
    reference = transformers.XCLIPModel.from_pretrained(xclip.REPOSITORY, revision=xclip.REVISION).eval()
    frame, ours = pictures(1, (224, 224)), xclip.XClip((224, 224), CPU)
    ours.dtype = torch.float32
    pixels = (frame / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    with torch.no_grad():
        pooled = reference.vision_model(pixels.permute(0, 3, 1, 2).expand(8, -1, -1, -1)).pooler_output
        expected = torch.nn.functional.normalize(reference.visual_projection(pooled[:1]))
    torch.testing.assert_close(ours(frame), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["fast", "motion", "timm/mobilenetv4_conv_small.e2400_r224_in1k"])
def test_a_backbone_gives_one_vector_a_step(name):
    backbone = load_backbone(name, CPU)
    values = backbone.encode(
        pictures(backbone.lead_frames + 2 * backbone.frames_per_step, backbone.frame_size)
    )
    assert values.shape == (2, backbone.channels)
    assert values.dtype == torch.float32
    assert values.isfinite().all()
    assert not torch.equal(values[0], values[1])
    assert "torch." not in backbone.definition, "a checkpoint must load under another precision"


@pytest.mark.parametrize(
    ("name", "side"),
    [("vit_tiny_patch16_384", 224), ("crossvit_tiny_240", 240), ("cait_xxs24_384", 384), ("halonet26t", 256)],
)
def test_a_timm_model_runs_at_a_size_that_its_weights_fit(hub, name, side):
    hub.publish(name, "a" * 40)
    assert load_backbone(name, CPU).frame_size == (side, side)


@pytest.mark.parametrize("name", ["no_such_net", "resnet18.no_such_tag", "hf-hub:timm/resnet18.a1_in1k", ""])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(InputError, match="not a preset"):
        load_backbone(name, CPU)


def test_the_default_method_imports_neither_timm_nor_torchvision():
    code = "import fscal, sys; fscal.Localizer(); print({'timm', 'torchvision'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
