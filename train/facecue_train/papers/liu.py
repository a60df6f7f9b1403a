"""Liu's comparison (4.3.3): draws, repeated twofold cross-validation, and a test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from sklearn.metrics import roc_auc_score

from facecue_train.papers.cbcl import Sample, draw
from facecue_train.papers.classifiers import METHODS, Method, Model, PerPattern, Setting, Spheres
from facecue_train.papers.timing import seconds_a_pattern, timed
from facecue_train.run import Run

ACCEPTANCES = np.linspace(0.5, 1, 51)
"""A tuned threshold accepts one of these shares of held-out faces."""

Fold = tuple[Sample, Sample]
Rate = TypeVar("Rate", float, np.ndarray)


@dataclass(frozen=True)
class Protocol:
    """`faces` and `non_faces`, the latter for experiments A, B and C, are our choice."""

    faces: int = 500
    non_faces: tuple[int, int, int] = (250, 1000, 4000)
    test_faces: int = 200
    test_non_faces: int = 400
    draws: int = 10
    repeats: int = 10

    @property
    def counts(self) -> dict[str, int]:
        """What one draw takes from each of CBCL's arrays."""
        return {
            "train_face": self.faces,
            "train_nonface": self.non_faces[-1],
            "test_face": self.test_faces,
            "test_nonface": self.test_non_faces,
        }


@dataclass(frozen=True)
class Trial:
    """One method in one experiment of one draw. `area` is that under the test's ROC curve."""

    setting: Setting
    validation_loss: float
    faces_accepted: float
    non_faces_rejected: float
    area: float
    size: int
    members: int
    training_seconds: float
    seconds_a_pattern: float

    @property
    def loss(self) -> float:
        return balanced_loss(self.faces_accepted, self.non_faces_rejected)


Trials = dict[tuple[str, bool], list[Trial]]
"""By method and by whether its threshold is tuned: experiments A, B and C."""


def balanced_loss(faces_accepted: Rate, non_faces_rejected: Rate) -> Rate:
    return 1 - (faces_accepted + non_faces_rejected) / 2


def twofold(sample: Sample, counts: Sequence[int], rng: np.random.Generator) -> list[Fold]:
    """Both ways round, a random half to fit and the other to validate.

    The non-faces stay in their blocks between `counts`, so that the first n / 2 in each half are
    a split of the sample's first n, and the experiments can share a fit that uses faces alone.
    """
    faces = rng.permutation(sample.faces)
    blocks = np.split(sample.non_faces, counts[:-1])
    non_faces = np.concatenate([rng.permutation(block) for block in blocks])
    first, second = (Sample(faces[n::2].copy(), non_faces[n::2].copy()) for n in range(2))
    return [(first, second), (second, first)]


def _cut(half: Sample, count: int) -> Sample:
    return Sample(half.faces, half.non_faces[: count // 2])


def _losses(model: Model, held_out: Sample, counts: Sequence[int]) -> np.ndarray:
    """(counts, limits): at each of ACCEPTANCES, and last at the model's own limit."""
    faces, non_faces = model.novelty(held_out.faces), model.novelty(held_out.non_faces)
    limits = np.append(model.limits(faces, ACCEPTANCES), model.own_limit)[:, None]
    accepted, rejected = (faces <= limits).mean(axis=1), non_faces > limits
    losses = [balanced_loss(accepted, rejected[:, : n // 2].mean(axis=1)) for n in counts]
    return np.where(np.isnan(limits.T), np.nan, losses)


def cross_validate(
    method: Method, folds: Sequence[Fold], counts: Sequence[int], seed: int
) -> np.ndarray:
    """The mean loss over the folds: (counts, settings, limits)."""

    def losses(fold: Fold, some: Sequence[int]) -> np.ndarray:
        fitted, held_out = (_cut(half, some[-1]) for half in fold)
        models = method.fit(fitted, method.settings, seed)
        return np.stack([_losses(model, held_out, some) for model in models], axis=1)

    groups = [[count] for count in counts] if method.uses_non_faces else [list(counts)]
    return np.mean([np.concatenate([losses(f, some) for some in groups]) for f in folds], axis=0)


def _choices(method: Method, losses: np.ndarray) -> Iterator[tuple[Setting, float | None, float]]:
    """The best setting, acceptance and loss: with a tuned threshold, then with the model's own."""
    tuned, own = losses[:, :-1], losses[:, -1]
    row, column = np.unravel_index(tuned.argmin(), tuned.shape)
    yield method.settings[row], float(ACCEPTANCES[column]), float(tuned.min())
    if not np.isnan(own).any():
        yield method.settings[own.argmin()], None, float(own.min())


def _train(
    method: Method, fold: Fold, setting: Setting, acceptance: float | None, seed: int
) -> tuple[Model, PerPattern]:
    """As in the paper (4.3.4), a model learns from one half. The other sets a tuned threshold."""
    model = next(method.fit(fold[0], [setting], seed))
    return model, model.decider(fold[1].faces, acceptance)


def compare(training: Sample, test: Sample, protocol: Protocol, seed: int) -> Trials:
    """Steps 2 and 3, on one draw. Every method gets the same folds."""
    rng, counts = np.random.default_rng(seed), protocol.non_faces
    folds = [fold for _ in range(protocol.repeats) for fold in twofold(training, counts, rng)]
    patterns = np.concatenate([test.faces, test.non_faces])
    is_face = np.arange(len(patterns)) < len(test.faces)
    trials: Trials = {}
    for name, method in METHODS.items():
        for count, losses in zip(counts, cross_validate(method, folds, counts, seed), strict=True):
            fold = [_cut(half, count) for half in folds[0]]
            for setting, acceptance, loss in _choices(method, losses):
                (model, decide), seconds = timed(_train, method, fold, setting, acceptance, seed)
                accepted = decide(patterns)
                trial = Trial(
                    setting=setting,
                    validation_loss=loss,
                    faces_accepted=float(accepted[is_face].mean()),
                    non_faces_rejected=float(1 - accepted[~is_face].mean()),
                    area=float(roc_auc_score(is_face, -model.novelty(patterns))),
                    size=model.size,
                    members=len(model.members) if isinstance(model, Spheres) else 1,
                    training_seconds=seconds,
                    seconds_a_pattern=seconds_a_pattern(decide, patterns),
                )
                trials.setdefault((name, acceptance is not None), []).append(trial)
    return trials


def experiment(
    arrays: Mapping[str, np.ndarray], run: Run, protocol: Protocol, seed: int
) -> list[Trials]:
    """The trials of every draw."""
    results = []
    for n, child in enumerate(np.random.SeedSequence(seed).spawn(protocol.draws), 1):
        rng = np.random.default_rng(child)
        samples, own_seed = draw(arrays, protocol.counts, rng), int(rng.integers(2**31))
        results.append(run.stage(f"liu-draw-{n}", compare, *samples, protocol, own_seed))
    return results
