"""Liu's figures 2 and 3: SVDD boundaries around 100 faces, on their first two eigenfaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from facecue.detect.committee import Committee
from facecue.files import atomic_write
from facecue_train.committee import Svdd, enlarge, fit_svdd
from facecue_train.eigenfaces import fit_eigenfaces, to_patterns
from facecue_train.papers.classifiers import clusters_of, gamma_for
from facecue_train.papers.pixels import equalise

FACES = 100
FILES = ("liu-one-svdd.png", "liu-committee.png")
_WIDTHS = (100, 1, 0.01)  # As in the paper, σ falls tenfold at each step.
_OUTLIERS = 0.02
_ACCEPTANCE = 0.95
_GRID = 400


@dataclass(frozen=True, eq=False)
class Panel:
    """Clusters of points, and the SVDD of each if there are any."""

    title: str
    clusters: list[np.ndarray]
    members: Sequence[Svdd] = ()

    def accepted(self, points: np.ndarray) -> float:
        committee = Committee([member.export() for member in self.members])
        return float(committee.accepts(np.ascontiguousarray(points, np.float32)).mean())


def panels(points: np.ndarray, held_out: np.ndarray, seed: int) -> tuple[list[Panel], list[Panel]]:
    """Those of each figure. The committee has the kernel of the middle SVDD."""
    gammas = [gamma_for(points, width) for width in _WIDTHS]
    singles = [
        Panel(f"One SVDD, width {width}", [points], [fit_svdd(points, gamma, _OUTLIERS)])
        for width, gamma in zip(_WIDTHS, gammas, strict=True)
    ]
    clusters = clusters_of(points, seed)
    members = [fit_svdd(cluster, gammas[1], _OUTLIERS) for cluster in clusters]
    return [Panel(f"{len(points)} faces", [points]), *singles], [
        Panel(f"{len(clusters)} clusters", clusters),
        Panel(f"Committee, width {_WIDTHS[1]}", clusters, members),
        Panel("Committee, enlarged", clusters, enlarge(members, held_out, _ACCEPTANCE)),
        Panel("One SVDD, enlarged", [points], enlarge(singles[1].members, held_out, _ACCEPTANCE)),
    ]


def _draw(axes: Axes, panel: Panel, unseen: np.ndarray) -> None:
    points = np.concatenate(panel.clusters)
    pad = 0.28 * np.ptp(points, axis=0).max()
    x, y = np.meshgrid(*np.linspace(points.min(axis=0) - pad, points.max(axis=0) + pad, _GRID).T)
    grid = np.column_stack([x.ravel(), y.ravel()])
    for n, cluster in enumerate(panel.clusters):
        axes.scatter(cluster[:, 0], cluster[:, 1], s=7, color=f"C{n}", zorder=3)
    for n, member in enumerate(panel.members):
        distances = member.distances(grid).reshape(x.shape)
        reach = member.radius + member.enlargement
        axes.contourf(x, y, distances, [0, reach], colors=f"C{n}", alpha=0.15)
        axes.contour(x, y, distances, [reach], colors=f"C{n}", linewidths=1)
        across, up = member.svm.support_vectors_.T
        axes.scatter(across, up, s=28, facecolor="none", edgecolor="0.25", linewidth=0.5)
    note = ""
    if panel.members:
        count = sum(len(member.svm.support_) for member in panel.members)
        note = (
            f"{count} vectors, area {panel.accepted(grid) * np.ptp(x) * np.ptp(y):.1f}, "
            f"accepts {panel.accepted(unseen):.0%}"
        )
    axes.set_title(f"{panel.title}\n{note}", fontsize=10)
    axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()), aspect="equal")
    axes.set(xlabel="Eigenface 1", ylabel="Eigenface 2")
    axes.label_outer()


def draw_boundaries(patches: np.ndarray, folder: Path, seed: int) -> None:
    """Write FILES. 100 further faces set the enlargement, and the rest count what is accepted."""
    faces = equalise(np.random.default_rng(seed).permutation(patches))
    plane = to_patterns(fit_eigenfaces(faces[:FACES], at_least=2), faces)[:, :2]
    points, held_out, unseen = np.split(plane, [FACES, 2 * FACES])
    for name, row in zip(FILES, panels(points, held_out, seed), strict=True):
        figure = Figure((3.4 * len(row), 3.6), dpi=100, layout="constrained")
        for axes, panel in zip(figure.subplots(1, len(row)), row, strict=True):
            _draw(axes, panel, unseen)
        with atomic_write(folder / name) as file:
            figure.savefig(file, format="png", bbox_inches="tight")
