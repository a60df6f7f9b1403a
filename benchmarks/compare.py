"""Recall, false detections and time beside the peers; draws the README's plot.

python -m benchmarks.compare DATA [PLOT.png]

Haar takes part if OpenCV is a 4.x, and then adds a few minutes.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from benchmarks import peers
from facecue.opencv import CascadeClassifier
from facecue_train.boxes import to_squares
from facecue_train.datasets.photos import Problems
from facecue_train.datasets.sources import read_sources
from facecue_train.evaluation.judging import Curve, Truth

FACES, NO_FACES = ("fddb", "wider", "dim"), ("rooms", "pets")

Entrant = tuple[Callable[[float], peers.Finder], float, float]
"""What builds it for a threshold; an eager threshold; its ordinary one."""


def entrants(data: Path) -> dict[str, Entrant]:
    def ours(model: str) -> Entrant:
        return lambda threshold: peers.facecue(model, threshold=threshold), 0.01, 0.5

    def haar_like(kind: type) -> Entrant:  # A box's count is above `minNeighbors`.
        return (
            lambda count: peers.cascade_classifier(kind, count - 1),
            1 + (kind is not CascadeClassifier),
            4,
        )

    table = {"facecue": ours("default"), "facecue classic": ours("classic")}
    table["facecue.opencv"] = haar_like(CascadeClassifier)
    for scale in 0.5, 0.35, 0.25:
        table[f"YuNet at {scale}"] = partial(peers.yunet, data / peers.YUNET, scale), 0.1, 0.7
    if hasattr(cv2, "CascadeClassifier"):
        table["Haar"] = haar_like(cv2.CascadeClassifier)
    return table


def curve(find: peers.Finder, labels: Path) -> Curve:
    verdicts = []
    for photo in read_sources([labels], Problems()):
        rows = find(cv2.imread(str(photo.path)))
        verdicts.append(Truth(photo, 40).judge(np.column_stack([to_squares(rows), rows[:, 4]])))
    return Curve.of(verdicts)


def plot(times: dict[str, float], recalls: dict[str, dict[str, float]], path: Path) -> None:
    figure = Figure((9, 3.6), dpi=110, layout="constrained")
    for axes, title in zip(figure.subplots(1, 2, sharey=True), ("fddb", "wider"), strict=True):
        for name in [name for name in times if name != "facecue.opencv"]:
            point, is_ours = (times[name], recalls[name][title]), name.startswith("facecue")
            colour = "#14874b" if is_ours else "#555555"
            axes.plot(*point, "o", color=colour, markersize=9 if name == "facecue" else 6)
            left = name in ("Haar", "facecue")
            axes.annotate(
                name,
                point,
                (-8 if left else 7, -3),
                textcoords="offset points",
                color=colour,
                ha="right" if left else "left",
            )
        axes.set(xscale="log", xlim=(0.1, None), title=title, xlabel="milliseconds a 640x480 frame")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("recall at 0.1 false an image, %")
    figure.savefig(path)


def main(data: Path, picture: Path | None = None) -> None:
    table, frames = entrants(data), peers.busy_frames(data, 60)
    finders = {name: build(ordinary) for name, (build, _, ordinary) in table.items()}
    slow = {name: finders.pop(name) for name in ["Haar"] if name in finders}
    times, recalls = peers.race(finders, frames) | peers.race(slow, frames, 1), {}
    print("| | Recall: fddb / wider / dim | At its default | False an image: rooms / pets | ms |")
    print("|---|---|---|---|---|")
    for name, (build, eager, ordinary) in table.items():
        curves = {n: curve(build(eager), data / f"eval/{n}.json") for n in FACES + NO_FACES}
        recalls[name] = {n: curves[n].recall() for n in FACES}
        cells = (
            [f"{recalls[name][n]:.1f}" for n in FACES],
            [f"{100 * np.mean(curves[n].faces >= ordinary):.1f}" for n in FACES],
            [f"{np.sum(curves[n].false >= ordinary) / curves[n].images:.3f}" for n in NO_FACES],
        )
        print(f"| {name} | {' | '.join(map(' / '.join, cells))} | {times[name]:.2f} |", flush=True)
    if picture:
        plot(times, recalls, picture)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
