"""Times a training step and an inference pass on cached features, on fscal's operators and torchvision's.

`--profile` shows where fscal's time goes. `--c3d` times the paper's network on 768 frames, end to end.
"""

import argparse
import copy
import statistics
import sys
from dataclasses import replace

import timing
import torch
from clock import Clock
from network_peers import on_torchvision
from timing import Call, ops
from torch import Tensor, nn

from fscal.network.base import FRAMES_PER_STEP, Model, Targets, Window
from fscal.network.c3d import FRAME_SIZE
from fscal.network.config import ACTIVITYNET_ANCHORS
from fscal.network.models import MODELS
from fscal.network.two_stage import TwoStage
from fscal.training.config import TrainingConfig
from fscal.training.corpus import covering_anchors
from fscal.training.presets import PRESETS
from fscal.training.processes import Processes
from fscal.training.step import Learner, Lesson

FEATURE_CHANNELS = 1238  # the default backbone's
PAPER = replace(PRESETS["paper"].network, anchors=ACTIVITYNET_ANCHORS)
SIZES = {
    "paper": replace(PAPER, backbone="balanced"),
    "recommended": replace(
        PRESETS["recommended"].network, anchors=covering_anchors([4, 30]), window_steps=128
    ),
}


def make_lesson(query: Tensor, supports: Tensor, steps: int, seed: int) -> Lesson:
    actions = query.new_tensor([[0.1, 0.23], [0.41, 0.62], [0.8, 0.87]], dtype=torch.float32) * steps
    sought = query.new_tensor([True, False, True], dtype=torch.bool)
    return Lesson(Window(query, steps), supports, Targets(actions, sought, actions[:0]), seed)


def training_step(network: Model, training: TrainingConfig, lesson: Lesson) -> Call:
    """At a rate of zero, so that every call of every contender meets the same proposals."""
    learner = Learner(copy.deepcopy(network), training, Processes(lesson.query.inputs.device))
    return lambda: (learner.step([lesson], rate=0).losses, learner.network)


def inference_pass(network: Model, lesson: Lesson) -> Call:
    network = copy.deepcopy(network).eval()

    @torch.inference_mode()
    def search() -> tuple[Tensor, Tensor]:
        found = network.detect(lesson.query, network.embed_supports(lesson.supports))
        found = found[ops.nms(found.segments, found.scores, network.config.final_nms)]
        return found.segments, found.scores

    return search


def require_equal(network: Model, training: TrainingConfig, lesson: Lesson) -> None:
    """The detections, the losses and the gradient."""

    def results() -> tuple[object, Tensor]:
        segments, scores = inference_pass(network, lesson)()
        losses, trained = training_step(network, training, lesson)()
        gradient = nn.utils.parameters_to_vector(p.grad for p in trained.parameters() if p.grad is not None)
        order = segments[:, 0].argsort()  # rounding may reorder the scores
        return (segments[order], scores[order], losses), gradient

    ours, our_gradient = results()
    with on_torchvision():
        theirs, gradient = results()
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    if not (error := (our_gradient - gradient).norm() / gradient.norm()) < 1e-3:
        sys.exit(f"the gradients differ by {error:.1e} of their norm")


def in_turns(call: Call, clock: Clock) -> tuple[float, float]:
    """Median seconds on each set of operators. They differ little, so they take turns call by call."""
    ours, theirs = [], []
    while len(ours) < 5 or sum(ours) < clock.budget_s:
        ours.append(clock.once(call)[1])
        with on_torchvision():
            theirs.append(clock.once(call)[1])
    return statistics.median(ours), statistics.median(theirs)


def print_profile(call: Call) -> None:
    with torch.profiler.profile() as profile:
        call()
    print(profile.key_averages().table(sort_by="self_cpu_time_total", row_limit=15))


def compare(name: str, options: argparse.Namespace) -> None:
    config, training = SIZES[name], PRESETS[name].training
    # A baseline's whole steps can overlap by exactly the threshold, which torchvision rounds the other way.
    final_nms = config.final_nms + 1e-5
    config = replace(config, final_nms=final_nms, window_steps=options.steps or config.window_steps)
    network = MODELS[options.model](config, FEATURE_CHANNELS).to(options.device)
    query = torch.randn(network.window_steps, FEATURE_CHANNELS, device=options.device)
    supports = torch.randn(options.shots, config.support_parts, FEATURE_CHANNELS, device=options.device)
    lesson = make_lesson(query, supports, len(query), options.seed)
    require_equal(network, training, lesson)
    rows = {
        "inference pass": inference_pass(network, lesson),
        "training step": training_step(network, training, lesson),
    }
    for work, call in rows.items():
        ours_s, theirs_s = in_turns(call, Clock(options.device, options.seconds))
        print(
            f"{f'{name}, {work}':<32}{1e3 * ours_s:>10.2f}{1e3 * theirs_s:>16.2f}{theirs_s / ours_s:>8.2f}",
            flush=True,
        )
        if options.profile:
            print_profile(call)


def time_c3d(frames: int, options: argparse.Namespace) -> None:
    def clips(*shape: int) -> Tensor:
        return torch.randint(256, (*shape, *FRAME_SIZE, 3), dtype=torch.uint8, device=options.device)

    training, network = PRESETS["paper"].training, TwoStage(PAPER, 3).to(options.device)
    supports = clips(options.shots, min(frames, PAPER.support_parts * FRAMES_PER_STEP))
    lesson = make_lesson(clips(frames), supports, frames // FRAMES_PER_STEP, options.seed)
    rows = {
        "inference pass": inference_pass(network, lesson),
        "training step": training_step(network, training, lesson),
    }
    for work, call in rows.items():
        seconds = Clock(options.device, options.seconds).median(call)
        print(f"C3D, {frames} frames, {work}: {seconds:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--only", choices=SIZES)
    parser.add_argument("--model", choices=MODELS, default="common")
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--steps", type=int, help="the query's window, in place of the preset's")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=3, help="time spent on each contender")
    parser.add_argument("--profile", action="store_true")
    parser.add_argument("--c3d", type=int, nargs="?", const=768, metavar="FRAMES", help="meant for a GPU")
    options = timing.configure(parser)
    torch.manual_seed(options.seed)
    print(f"{timing.machine(options)}; torch {torch.__version__}")
    if options.c3d:
        return time_c3d(options.c3d, options)
    print(f"{'':<32}{'fscal ms':>10}{'torchvision ms':>16}{'ratio':>8}")
    for name in [options.only] if options.only else SIZES:
        compare(name, options)


if __name__ == "__main__":
    main()
