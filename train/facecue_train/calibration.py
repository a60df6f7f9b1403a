"""Turning margins into scores, on held-out data that no machine was fitted to."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from facecue.detect.candidates import Proposer
from facecue.detect.look import Looker
from facecue.detect.mixture import Experts
from facecue.detect.scoring import best_of_each_face, probabilities
from facecue.model.parts import Calibration, Model
from facecue_train.boxes import overlaps
from facecue_train.corpus import Scene
from facecue_train.errors import TrainingError
from facecue_train.mining import search
from facecue_train.parallel import each
from facecue_train.scenes import MATCH, is_background

_SCENES_A_JOB = 200


@dataclass(frozen=True, eq=False)
class Trial:
    """What a model's last committee accepted in some scenes."""

    true: np.ndarray  # Rows of margin, evidence: one for each face found.
    false: np.ndarray  # The same, for background.
    scenes: int


def _trial(
    model: Model, scenes: list[Scene], count: int, seed: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    proposer, looker = (
        Proposer(model.cascade, model.min_evidence, model.looks[:-1]),
        Looker(model.looks[-1]),
    )
    judge = Experts(model.mixture) if model.mixture else looker.committee
    true, false = [], []
    for scene, pyramid, candidates in search(
        proposer, scenes, count, np.random.default_rng(seed), upright=True
    ):
        squares, patterns, _ = looker.examine(pyramid, candidates)
        rows = np.column_stack([judge.margins(patterns), squares[:, 3]])
        squares[:, 3] = probabilities(model.detection, *rows.T)
        best = best_of_each_face(squares)
        true.append(rows[best][(overlaps(squares[best], scene.faces) >= MATCH).any(axis=1)])
        false.append(rows[best][is_background(scene, squares[best])])
    return np.concatenate(true), np.concatenate(false)


def try_on(model: Model, scenes: list[Scene], count: int, seed: int) -> Trial:
    """Run the model on about `count` variants of `scenes`."""
    jobs = [
        (model, scenes, _SCENES_A_JOB, [seed, job])
        for job in range(math.ceil(count / _SCENES_A_JOB))
    ]
    true, false = map(np.concatenate, zip(*each(_trial, jobs, "calibration"), strict=True))
    return Trial(true, false, len(jobs) * _SCENES_A_JOB)


def calibrate(trial: Trial, false_per_scene: float, with_evidence: bool) -> Calibration:
    """Fit the odds of a face, with the prior at which a score of 0.5 gives this false rate."""
    if not len(trial.true) or not len(trial.false):
        raise TrainingError(
            f"the held-out scenes gave {len(trial.true)} true and {len(trial.false)} false "
            "detections, and calibration needs both; add scenes"
        )
    rows = np.concatenate([trial.true, trial.false]).astype(float)
    inputs = np.column_stack([rows[:, 0], np.log(rows[:, 1]) * with_evidence])
    is_face = np.arange(len(rows)) < len(trial.true)
    slope, cascade = LogisticRegression().fit(inputs, is_face).coef_[0]
    allowed = min(false_per_scene * trial.scenes / len(trial.false), 0.5)
    offset = -np.quantile(inputs[~is_face] @ [slope, cascade], 1 - allowed)
    return Calibration(float(slope), float(offset), float(cascade))
