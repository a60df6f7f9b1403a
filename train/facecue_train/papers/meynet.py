"""Meynet's experiment (section 3): two mixtures of SVMs against a single SVM."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
from sklearn.svm import SVC

from facecue_train.eigenfaces import fit_eigenfaces, to_patterns
from facecue_train.mixture import Split, fit_mixture, fit_svm
from facecue_train.papers.margins import svm_margins
from facecue_train.papers.patches import Material, read_material
from facecue_train.papers.timing import timed
from facecue_train.run import Run

SINGLE = "single"
METHODS = (*get_args(Split), SINGLE)
EXPERTS = 5
COMMON_REJECTION = 0.995
"""Methods are also compared with their thresholds moved to reject this share of non-faces."""
_ROUNDS = 4


@dataclass(frozen=True)
class Protocol:
    """The paper's sizes, and those of the bootstrap, which it does not give."""

    eigenface_faces: int = 8256
    faces: int = 8000
    non_faces: int = 14_000
    validation_faces: int = 7822
    validation_non_faces: int = 900_000
    bootstrap_windows: int = 200_000  # Searched in each round.
    bootstrap_sample: int = 1000  # Of each class, for the SVM that searches.


@dataclass(frozen=True, eq=False)
class Patterns:
    """Rows of eigenface projections, with DFFS last."""

    faces: np.ndarray
    non_faces: np.ndarray

    def keep(self, dffs: bool) -> "Patterns":
        return self if dffs else Patterns(self.faces[:, :-1].copy(), self.non_faces[:, :-1].copy())


@dataclass(frozen=True)
class Rates:
    """How one SVM does on the validation set."""

    faces: float
    non_faces: float
    faces_at_common_rejection: float

    @classmethod
    def of(cls, faces: np.ndarray, non_faces: np.ndarray) -> "Rates":
        """From the margins of each class."""
        common = np.quantile(non_faces, COMMON_REJECTION)
        shares = faces > 0, non_faces <= 0, faces > common
        return cls(*(float(share.mean()) for share in shares))

    @property
    def total_error(self) -> float:
        return 2 - self.faces - self.non_faces


@dataclass(frozen=True)
class Outcome:
    """One method's result. A mixture's last SVM is its second layer."""

    rates: list[Rates]
    vectors: list[int]
    training_seconds: float


@dataclass(frozen=True)
class Results:
    """`outcomes` are by method, and by whether the patterns include DFFS."""

    eigenfaces: int
    outcomes: dict[tuple[str, bool], Outcome]


def prepare(faces: Path, scenes: Path, protocol: Protocol, seed: int) -> tuple[Patterns, Patterns]:
    """The training and the validation patterns."""
    rng = np.random.default_rng(seed)
    counts = protocol.eigenface_faces, protocol.validation_faces
    training, validation = read_material(faces, scenes, counts, rng)
    pca = fit_eigenfaces(training.faces)

    def draw(material: Material, count: int) -> np.ndarray:
        batches = material.non_faces(count, rng)
        return np.concatenate([to_patterns(pca, b) for b in batches], dtype=np.float32)

    face_patterns, held_out = (
        to_patterns(pca, material.faces).astype(np.float32) for material in (training, validation)
    )
    non_faces = bootstrap(face_patterns, lambda count: draw(training, count), protocol, rng)
    return (
        Patterns(face_patterns[: protocol.faces], non_faces),
        Patterns(held_out, draw(validation, protocol.validation_non_faces)),
    )


def bootstrap(
    faces: np.ndarray,
    draw: Callable[[int], np.ndarray],
    protocol: Protocol,
    rng: np.random.Generator,
) -> np.ndarray:
    """Shuffled non-faces: a random share, then in each round those that most fool an SVM."""
    share, sample = protocol.non_faces // (_ROUNDS + 1), protocol.bootstrap_sample
    non_faces = rng.permutation(draw(protocol.non_faces - _ROUNDS * share))
    for _ in range(_ROUNDS):
        svm = fit_svm(rng.permutation(faces)[:sample], non_faces[:sample], int(rng.integers(2**31)))
        windows = draw(protocol.bootstrap_windows)
        hardest = windows[np.argsort(svm_margins(svm)(windows))[-share:]]
        non_faces = rng.permutation(np.concatenate([non_faces, hardest]))
    return non_faces


def measure(method: str, training: Patterns, validation: Patterns, seed: int) -> Outcome:
    """Train one method, with its cross-validation, and score it with the device's code."""
    classes = training.faces.astype(float), training.non_faces.astype(float)
    if method == SINGLE:
        svm, seconds = timed(fit_svm, *classes, seed)
        svms = [svm]
    else:
        mixture, seconds = timed(fit_mixture, *classes, EXPERTS, method, seed)
        svms = [*mixture.experts, mixture.arbiter]
    faces, non_faces = (_margins(svms, p) for p in (validation.faces, validation.non_faces))
    return Outcome(
        list(map(Rates.of, faces, non_faces)), [len(svm.support_) for svm in svms], seconds
    )


def _margins(svms: list[SVC], patterns: np.ndarray) -> list[np.ndarray]:
    """Each SVM's. The last decides on the margins of the others, if there are any."""
    first = [svm_margins(svm)(patterns) for svm in svms[:-1]]
    return [*first, svm_margins(svms[-1])(np.column_stack(first) if first else patterns)]


def experiment(faces: Path, scenes: Path, run: Run, protocol: Protocol, seed: int) -> Results:
    training, validation = run.stage("meynet-patterns", prepare, faces, scenes, protocol, seed)
    outcomes = {}
    for dffs in True, False:
        sets = training.keep(dffs), validation.keep(dffs)
        for method in METHODS:
            name = f"meynet-{method}-{'with' if dffs else 'without'}-dffs"
            outcomes[method, dffs] = run.stage(name, measure, method, *sets, seed)
    return Results(training.faces.shape[1] - 1, outcomes)
