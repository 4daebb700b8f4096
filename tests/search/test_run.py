import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from fscal import Localizer
from fscal.results.shaping import Shaping
from fscal.search import collecting, run
from fscal.search.workers import Workers
from tests.searches import Scripted, clock_video


class Plentiful(Scripted):
    """Two hits and a thousand weak detections in every video."""

    def search(self, supports, counter_examples, query, on_progress):
        random = np.random.default_rng(int(Path(query.path).stem))
        starts = random.uniform(0, 1.9, 1000)
        weak = np.stack([starts, starts + 0.01, random.uniform(0, 0.49, 1000)], 1)
        self.found = [(0.0, 0.5, 0.9), (0.6, 1.0, 0.5), *weak.tolist()]
        return super().search(supports, counter_examples, query, on_progress)


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [clock_video(f"{number}.mp4", 2, blue=8 * number) for number in range(30)]

    def search(count, out, **options):
        asked = run.Job(["0.mp4"], paths[:count], Path(out), **options)
        return run.run(asked, Workers(Localizer.from_method(Plentiful())))[0]

    return search


def test_memory_does_not_grow_with_weak_detections(search, monkeypatch):
    def peak(count):
        tracemalloc.start()
        search(count, f"out{count}")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    monkeypatch.setattr(collecting, "MAX_WEAK", 2000)
    search(1, "warm")
    assert peak(30) < 1.5 * peak(3)


def test_only_the_weakest_detections_are_left_on_disk(search, monkeypatch):
    def scores(results):
        return sorted((one.score for each in results.searches for one in each.detections), reverse=True)

    def hits(results):
        return [(hit.start_s, hit.end_s, hit.score) for each in results.searches for hit in each.hits]

    whole = search(3, "out", shaping=Shaping(merge_gap_s=0.2))
    monkeypatch.setattr(collecting, "MAX_WEAK", 100)
    thinned = search(3, "out", shaping=Shaping(merge_gap_s=0.2))
    assert scores(thinned) == scores(whole)[:106]
    assert hits(thinned) == hits(whole) == [(0, 1, 0.9)] * 3
    assert scores(search(3, "out", min_score=0)) == scores(whole)
