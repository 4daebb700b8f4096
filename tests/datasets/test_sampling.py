import copy
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fscal.annotations.marks import Mark
from fscal.datasets.annotated import AnnotatedVideo
from fscal.datasets.sampling import EpisodeSampler, split_classes
from fscal.errors import InputError


def video(name, labels, subset="training", source=None):
    instances = [Mark(name, label, 2 * n, 2 * n + 1, source=source or name) for n, label in enumerate(labels)]
    return AnnotatedVideo(name, subset, tuple(instances))


VIDEOS = [video(f"v{n}", ["aab", "bc", "cd", "a"][n % 4], source=f"person{n // 3}") for n in range(30)]


@given(st.integers(0, 1000), st.integers(1, 12), st.sampled_from([0, 1]))
def test_an_episode_never_repeats_a_video_or_a_source(seed, shots, negative_share):
    before = copy.deepcopy(VIDEOS)
    draw = EpisodeSampler(VIDEOS, "abcd").draw(random.Random(seed), shots, negative_share)
    members = [draw.query.instances[0], *draw.supports]
    assert len({i.video for i in members}) == len({i.source for i in members}) == len(members)
    assert min(shots, 5) <= len(draw.supports) <= shots
    assert len({support.action for support in draw.supports}) == 1
    assert draw.negative == bool(negative_share) == (not draw.episode().targets)
    assert before == VIDEOS


def test_fixed_episodes_are_balanced_and_repeatable():
    episodes = EpisodeSampler(VIDEOS, "abcd").fixed_episodes(40, 3, negative_share=0)
    assert Counter(episode.label for episode in episodes) == dict.fromkeys("abcd", 10)
    assert episodes == EpisodeSampler(VIDEOS, "dcba").fixed_episodes(40, 3, negative_share=0)


def test_validation_uses_only_classes_that_training_lacks():
    more = [video(f"w{n}", "axy", "validation") for n in range(2)] + [video("t", "az", "testing")]
    training, validation = split_classes(VIDEOS + more, "file")
    assert (training.labels, validation.labels) == (list("abcd"), list("xy"))
    assert {instance.video[0] for instance in training.usable_instances()} == {"v"}


def test_classes_are_held_out_when_the_subsets_share_them_all():
    training, validation = split_classes([*VIDEOS, video("w", "abcd", "validation")], "file")
    assert len(validation.labels) == 1
    assert sorted(training.labels + validation.labels) == list("abcd")


def test_too_few_classes_are_refused():
    with pytest.raises(InputError, match=r"file: training needs two classes.*there are 1"):
        split_classes([video("v", "ab"), video("w", "a")], "file")
