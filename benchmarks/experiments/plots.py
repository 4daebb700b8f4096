"""The experiments' pictures. None of them shows a frame."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure as Picture
from sklearn.manifold import TSNE

from benchmarks.experiments.embedding import Embedding
from benchmarks.experiments.figures import Figure
from fscal.files import atomic_path
from fscal.results.records import Detection

Curves = Mapping[str, Mapping[str, Figure]]  # by method, then by the value on the horizontal axis
Lanes = Mapping[str, Sequence[Detection]]


def _save(picture: Picture, path: Path) -> None:
    with atomic_path(path) as scratch:
        picture.savefig(scratch, dpi=80)


def curves(path: Path, axis: str, panels: Mapping[str, Curves]) -> None:
    picture = Picture((4.5 * len(panels), 3.2), layout="constrained")
    for panel, (title, methods) in zip(
        picture.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        for name, figures in methods.items():
            panel.plot(list(figures), [figure.ap() for figure in figures.values()], "o-", label=name)
            panel.fill_between(
                list(figures), *np.transpose([f.interval() for f in figures.values()]), alpha=0.15
            )
        panel.set(title=title, xlabel=axis, ylabel="AP at overlap 0.5")
    panel.legend(fontsize="small")
    _save(picture, path)


def tsne(path: Path, embeddings: Mapping[str, Embedding]) -> None:
    picture = Picture((8, 3 * len(embeddings)), layout="constrained")
    grid = picture.subplots(len(embeddings), 2, squeeze=False)
    for panels, (title, embedding) in zip(grid, embeddings.items(), strict=True):
        count = len(embedding.overlaps)
        for panel, stage, rows in zip(
            panels, ("before", "after"), (embedding.before, embedding.after), strict=True
        ):
            points = TSNE(perplexity=min(30, (len(rows) - 1) / 3), random_state=0).fit_transform(rows.numpy())
            dots = panel.scatter(*points[:count].T, s=12, c=embedding.overlaps, vmin=0, vmax=1)
            panel.scatter(*points[count:].T, s=90, c="red", marker="*", label="supports")
            panel.set(title=f"{title}, {stage}", xticks=[], yticks=[])
    panel.legend(fontsize="small")
    picture.colorbar(dots, ax=grid, label="A proposal's overlap with the action", shrink=0.6)
    _save(picture, path)


def timelines(path: Path, queries: Sequence[tuple[str, Detection, Lanes]]) -> None:
    """For each query its title, its extent and each method's detections."""
    picture = Picture((9, 1.4 * len(queries)), layout="constrained")
    for panel, (title, extent, lanes) in zip(
        picture.subplots(len(queries), squeeze=False)[:, 0], queries, strict=True
    ):
        for row, found in enumerate(lanes.values()):
            bars = [(d.start_s, d.end_s - d.start_s) for d in found]
            panel.broken_barh(bars, (row - 0.4, 0.8), facecolor=f"C{row}", edgecolor="white")
        panel.set_yticks(range(len(lanes)), lanes, fontsize="small")
        panel.set(xlim=(extent.start_s, extent.end_s), ylim=(len(lanes) - 0.5, -0.5))
        panel.set_title(title, fontsize="medium", loc="left", parse_math=False)
    panel.set_xlabel("Seconds")
    _save(picture, path)
