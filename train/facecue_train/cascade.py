"""Training the cascade: before each stage, new views of faces and newly mined background."""

import math

import cv2
import numpy as np

from facecue.detect.cascade import Scanner
from facecue.detect.channels import FACE, FEATURE_OFFSETS, PITCH, ROW, WINDOW, compute_channels
from facecue.detect.pyramid import Pyramid
from facecue.detect.windows import LEVEL_RATIO, image_tiles
from facecue.model.parts import GRID, Cascade
from facecue_train.corpus import Corpus, Faces, Scene
from facecue_train.errors import TrainingError
from facecue_train.ferns import boost, leaf_numbers
from facecue_train.parallel import each
from facecue_train.recipe import Recipe
from facecue_train.scenes import is_background, vary
from facecue_train.views import Jitter, render

# A face's nearest window is at most half a stride and half a level away.
_JITTER = Jitter(shift=1 / FACE, log_scale=math.log(LEVEL_RATIO) / 2, harshness=0.65)
_SAMPLES_A_JOB = 4000
_WINDOWS_A_SCENE = 30

OPEN = Cascade(
    np.zeros((0, 4, 2), np.int16),
    np.zeros((0, 4), np.uint8),
    np.zeros((0, 16), np.int8),
    np.zeros(1, np.int32),
    np.full(1, -1, np.int32),
)
"""The cascade before its first stage: it lets every window through."""


def window_features(crops: np.ndarray) -> np.ndarray:
    """uint8 (features, n) for (n, WINDOW, WINDOW) crops, which go through the runtime in rows."""
    stride = WINDOW // 2
    across = 128 // stride
    planes, level = np.zeros((GRID + 3) * ROW, np.uint8), np.zeros(WINDOW * 2 * PITCH, np.uint8)
    offsets = np.arange(across)[:, None] * stride + FEATURE_OFFSETS
    features = np.empty((len(crops), len(FEATURE_OFFSETS)), np.uint8)
    for start in range(0, len(crops), across):
        row = crops[start : start + across]
        level[: row.size] = row.transpose(1, 0, 2).ravel()
        compute_channels(level, (len(row) - 1) * stride + 1, 1, planes)
        planes.take(offsets[: len(row)], out=features[start : start + across], mode="clip")
    return cv2.transpose(features) if len(crops) else features.T


def window_scores(cascade: Cascade, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's sum over all ferns, and whether it passed every stage."""
    scores, alive = np.zeros(samples.shape[1], np.int32), np.ones(samples.shape[1], bool)
    floors = dict(zip(cascade.stage_ends - 1, cascade.stage_floors, strict=True))
    for fern, leaves in enumerate(cascade.leaves):
        scores += leaves.take(
            leaf_numbers(samples, cascade.features[fern], cascade.thresholds[fern])
        )
        if fern in floors:
            alive &= scores > floors[fern]
    return scores, alive


def _background(
    cascade: Cascade, scenes: list[Scene], count: int, rng: np.random.Generator
) -> np.ndarray:
    scanner, crops = Scanner(cascade), []
    for _ in range(count):
        scene = vary(scenes[rng.integers(len(scenes))], rng)
        pyramid, (height, width) = Pyramid.of(scene.pixels), scene.pixels.shape
        windows = scanner.scan(pyramid, image_tiles(width, height, rng.uniform(16, 26), math.inf))
        windows = windows[rng.permutation(len(windows))[: 2 * _WINDOWS_A_SCENE], :3]
        windows = windows[is_background(scene, windows)][:_WINDOWS_A_SCENE]
        crops.append(pyramid.crops(windows, WINDOW, FACE))
        if sum(map(len, crops)) >= count:
            break
    return np.concatenate(crops)


def _samples(
    cascade: Cascade, faces: Faces, scenes: list[Scene], seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shuffled features, labels and scores of windows that the cascade lets through."""
    rng, count = np.random.default_rng(seed), _SAMPLES_A_JOB // 2
    positives, _ = render(
        faces.tiles, faces.draw(count, rng), faces.shapes, WINDOW, FACE, _JITTER, rng
    )
    crops = np.concatenate([positives, _background(cascade, scenes, count, rng)])
    order = rng.permutation(len(crops))
    samples = window_features(crops[order])
    scores, alive = window_scores(cascade, samples)
    return samples.compress(alive, axis=1), (order < count)[alive], scores[alive]


def add_stage(
    cascade: Cascade, end: int, corpus: Corpus, recipe: Recipe, seed: int
) -> tuple[Cascade, float]:
    """Grow the cascade to `end` ferns; also return the share of face windows that pass it all.

    The stage's floor is set by the background that it may let through, which fixes the cost.
    """
    rng = np.random.default_rng([seed, end])
    seeds = rng.integers(2**31, size=math.ceil(recipe.cascade_samples / _SAMPLES_A_JOB))
    parts = list(each(_samples, [(cascade, corpus.faces, corpus.scenes, s) for s in seeds]))
    samples, is_face, scores = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    del parts
    if is_face.all():
        raise TrainingError("the scenes hold no background that the cascade mistakes; add scenes")

    start = len(cascade.leaves)
    ferns = boost(samples, is_face, scores, end - start, recipe.fern_tries, rng)
    old = cascade.features, cascade.thresholds, cascade.leaves
    features, thresholds, leaves = map(np.concatenate, zip(old, ferns, strict=True))
    real = cascade.stage_ends > 0  # The open cascade's stage is only a placeholder.
    ends = np.append(cascade.stage_ends[real], np.int32(end))
    floors = np.append(cascade.stage_floors[real], np.int32(0))
    grown = Cascade(features, thresholds, leaves, ends, floors)
    scores, _ = window_scores(grown, samples)
    kept = recipe.survival(end) / (recipe.survival(start) if start else 1)
    grown.stage_floors[-1] = floor = np.quantile(scores[~is_face], 1 - kept)
    return grown, (scores[is_face] > floor).sum() / (len(seeds) * _SAMPLES_A_JOB / 2)
