"""Turning margins into scores, on held-out data that no machine was fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from facecue.detect.candidates import Proposer
from facecue.detect.scoring import decide, probabilities
from facecue.detect.verdicts import Judge
from facecue.model.parts import Calibration, Model
from facecue_train.boxes import overlaps
from facecue_train.corpus import Corpus, Faces, Scene
from facecue_train.errors import TrainingError
from facecue_train.mining import search
from facecue_train.parallel import each
from facecue_train.recipe import Recipe
from facecue_train.scenes import MATCH, is_background
from facecue_train.tiles import FACE, SIDE

_SCENES_A_JOB = 200
_LEAST_DETECTIONS = 20  # Of each kind, to fit odds to.
_PORTRAITS, _PORTRAIT_SIDES = 800, (90, 160)


class _Rule(NamedTuple):
    """With no non-faces, odds cannot be fitted. These were chosen on background at large."""

    margin: float  # Log odds for one standard deviation among faces.
    evidence: float
    passed: float  # The share of the accepted held-out faces that score 0.5 or more.


# A committee on pixels accepts most look-alikes, so that only the surest faces stand out.
_LEARNED, _PIXELS = _Rule(2.0, 1.0, 0.93), _Rule(0.3, 4.0, 0.62)
_LEAST_PASSED, _MOST_PASSED = 0.85, 0.98


@dataclass(frozen=True, eq=False)
class Trial:
    """What a model's last committee accepted in some scenes."""

    true: np.ndarray  # Rows of margin, evidence: one for each face found.
    false: np.ndarray  # The same, for background.
    scenes: int


def _trial(
    model: Model, scenes: Sequence[Scene], count: int, seed: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    proposer = Proposer(model.cascade, model.min_evidence, model.looks[:-1])
    judge = Judge(model)
    true, false = [], []
    for scene, pyramid, candidates in search(
        proposer, scenes, count, np.random.default_rng(seed), upright=True
    ):
        squares, _, margins = judge.weigh(pyramid, candidates)
        rows = np.column_stack([margins, squares[:, 3]])
        _, best = decide(model.detection, squares, margins)
        true.append(rows[best][(overlaps(squares[best], scene.faces) >= MATCH).any(axis=1)])
        false.append(rows[best][is_background(scene, squares[best])])
    return np.concatenate(true), np.concatenate(false)


def try_on(
    model: Model, scenes: Sequence[Scene], count: int, seed: int, here: bool = False
) -> Trial:
    """Run the model on about `count` variants of `scenes`."""
    jobs = [
        (model, scenes, _SCENES_A_JOB, [seed, job])
        for job in range(math.ceil(count / _SCENES_A_JOB))
    ]
    true, false = map(np.concatenate, zip(*each(_trial, jobs, "calibration", here), strict=True))
    return Trial(true, false, len(jobs) * _SCENES_A_JOB)


def portraits(faces: Faces, count: int, rng: np.random.Generator) -> list[Scene]:
    """Face tiles as scenes to search, at several sizes. Their background is not to be trusted."""
    scenes = []
    for row in faces.draw(count, rng):
        side = int(rng.integers(*_PORTRAIT_SIDES))
        pixels = cv2.resize(faces.tiles[row], (side, side), interpolation=cv2.INTER_CUBIC)
        square = np.array([[side / 2, side / 2, side * FACE / SIDE]], np.float32)
        scenes.append(Scene(pixels, square, square[:0]))
    return scenes


def _inputs(rows: np.ndarray, with_evidence: bool) -> np.ndarray:
    rows = rows.astype(float)
    return np.column_stack([rows[:, 0], np.log(rows[:, 1]) * with_evidence])


def calibrate(trial: Trial, false_per_scene: float) -> list[Calibration]:
    """Fit the odds of a face, for `detect` and for `classify`.

    `detect` gets the prior at which a score of 0.5 gives this false rate. `classify` has neither
    a scene nor evidence, so it takes faces and non-faces to be equally likely.
    """
    inputs = _inputs(np.concatenate([trial.true, trial.false]), True)
    is_face = np.arange(len(inputs)) < len(trial.true)
    slope, cascade = LogisticRegression().fit(inputs, is_face).coef_[0]
    allowed = min(false_per_scene * trial.scenes / len(trial.false), 0.5)
    offset = -np.quantile(inputs[~is_face] @ [slope, cascade], 1 - allowed)
    even = LogisticRegression(class_weight="balanced").fit(inputs[:, :1], is_face)
    return [
        Calibration(float(slope), float(offset), float(cascade)),
        Calibration(float(even.coef_[0, 0]), float(even.intercept_[0])),
    ]


def _on_faces(true: np.ndarray, rule: _Rule, with_evidence: bool) -> Calibration:
    """Weigh margin and evidence by their spreads, and put 0.5 where enough faces pass."""
    inputs = _inputs(true, with_evidence)
    spreads = np.maximum(inputs.std(axis=0), 1e-3)
    slope, cascade = np.array([rule.margin, rule.evidence * with_evidence]) / spreads
    offset = -np.quantile(inputs @ [slope, cascade], 1 - rule.passed)
    return Calibration(float(slope), float(offset), float(cascade))


def _found(model: Model, faces: Faces, seed: int) -> np.ndarray:
    scenes = portraits(faces, _PORTRAITS, np.random.default_rng(seed))
    return try_on(model, scenes, _PORTRAITS, seed, here=True).true


def _true_rows(model: Model, faces: Faces, seed: int) -> np.ndarray:
    true = _found(model, faces, seed)
    if len(true) < _LEAST_DETECTIONS:
        raise TrainingError(
            "the fitted model finds almost none of the held-out faces; "
            "check that the boxes are on upright faces, from brow to chin"
        )
    return true


def _calibrations(
    model: Model, corpus: Corpus, recipe: Recipe, seed: int, base: Model | None
) -> list[Calibration]:
    """With the evidence and without: from the held-out scenes, or failing those, from faces."""
    if corpus.held_out_scenes:
        trial = try_on(model, corpus.held_out_scenes, recipe.calibration_scenes, seed)
        if len(trial.false) >= _LEAST_DETECTIONS:
            if len(trial.true) < _LEAST_DETECTIONS:
                trial = replace(trial, true=_true_rows(model, corpus.held_out_faces, seed))
            return calibrate(trial, recipe.false_per_scene)
    rule = _LEARNED if model.looks[-1].descriptor.layers else _PIXELS
    true = _true_rows(model, corpus.held_out_faces, seed)
    if rule is _LEARNED and base and base.mixture:
        # The base has seen non-faces, so the share that it passes tells how hard these faces are.
        known = probabilities(base.detection, *_found(base, corpus.held_out_faces, seed).T)
        passed = np.clip((known >= 0.5).sum() / len(true), _LEAST_PASSED, _MOST_PASSED)
        rule = rule._replace(passed=passed)
    return [_on_faces(true, rule, use) for use in (True, False)]


def calibrated(
    model: Model, corpus: Corpus, recipe: Recipe, seed: int, base: Model | None = None
) -> Model:
    for _ in range(2):  # The scores decide which of a face's candidates stands for it.
        detection, classification = _calibrations(model, corpus, recipe, seed, base)
        model = replace(model, detection=detection, classification=classification)
    return model
