"""What a model mistakes for faces at one site, in many views of its clips and snapshots."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from facecue.capture.images import ImageError
from facecue.detect.candidates import Proposer
from facecue.detect.pyramid import Pyramid
from facecue.detect.scoring import probabilities
from facecue.detect.verdicts import Judge
from facecue.model.parts import Model
from facecue_train.corpus import Scene
from facecue_train.datasets.photos import Photo
from facecue_train.mining import search
from facecue_train.parallel import each
from facecue_train.scenes import is_background

_VIEWS_A_PICTURE, _MOST_VIEWS_A_FILE, _VIEWS_IN_ALL = 200, 2000, 100_000
_MOST_CROPS_A_FILE = 2000
_NEAR_MISS = 0.1  # In other light, what scores this much may pass 0.5.
_STRAYS = 2
_USUAL_EVIDENCE = 2000
_SURE_CROPS = 20  # A file with this many weighs as much as any other.


def scenes_of(photo: Photo) -> list[Scene]:
    return [Scene.of(pixels, photo) for _, pixels in photo.pictures() if photo.complete]


def _rescaled(scene: Scene, rng: np.random.Generator) -> Scene:
    """So that the cascade's grid falls differently, and a snapshot is seen as small as it was."""
    longest = max(scene.pixels.shape)
    scale = math.exp(rng.uniform(-1.2 if longest < 480 else -0.4, 0.2 if longest > 100 else 1))
    size = [max(1, round(side * scale)) for side in scene.pixels.shape[::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    pixels = cv2.resize(scene.pixels, size, interpolation=method)
    return Scene(pixels, scene.faces * scale, scene.ignored * scale)


def _middle(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """A snapshot's subject, which the cascade may not find again without its surroundings."""
    height, width = scene.pixels.shape
    size = math.sqrt(width * height) * rng.uniform(0.45, 0.8)
    return np.array([[width / 2, height / 2, size, _USUAL_EVIDENCE]], np.float32)


def _strayed(squares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Once the best candidate on a look-alike is vetoed, a badly placed one may take over."""
    squares = np.repeat(squares, _STRAYS, axis=0)
    squares[:, :2] += rng.normal(0, 0.12, (len(squares), 2)) * squares[:, 2:3]
    squares[:, 2] *= np.exp(rng.normal(0, 0.16, len(squares)))
    return squares


def _mistakes(
    model: Model, photo: Photo, most_views: int, seed: list[int]
) -> tuple[np.ndarray, np.ndarray] | str:
    """The crops that the last look takes for faces in varied views of a file, and their scores."""
    try:
        scenes = scenes_of(photo)
    except ImageError as error:
        return str(error)
    rng, judge = np.random.default_rng(seed), Judge(model)
    looker = judge.looker
    proposer = Proposer(model.cascade, model.min_evidence, model.looks[:-1])

    def mistaken(scene: Scene, pyramid: Pyramid, squares: np.ndarray) -> tuple[np.ndarray, ...]:
        cut = looker.crops(pyramid, squares)
        accepted = np.flatnonzero(looker.committee.accepts(looker.patterns(cut)))
        judged, _, margins = judge.weigh(pyramid, squares)
        score = probabilities(model.detection, margins, judged[:, 3])
        # A look may move a square from beside a labelled face onto it.
        false = is_background(scene, squares[accepted]) & is_background(scene, judged)
        kept = false & (score >= _NEAR_MISS)
        return squares[accepted[kept]], cut[accepted[kept]], score[kept]

    crops, scores = [np.zeros((0, *[looker.descriptor.side] * 2), np.uint8)], [np.zeros(0)]
    for number in np.tile(rng.permutation(len(scenes)), _VIEWS_A_PICTURE)[:most_views]:
        original = _rescaled(scenes[number], rng)
        for scene, pyramid, found in search(proposer, [original], 1, rng, upright=True):
            if not (photo.is_clip or photo.labelled):
                found = np.concatenate([found, _middle(scene, rng)])
            squares, *direct = mistaken(scene, pyramid, found)
            _, *strays = mistaken(scene, pyramid, _strayed(squares, rng))
            for cut, score in direct, strays:
                crops.append(cut)
                scores.append(score)
    some = rng.permutation(sum(map(len, crops)))[: min(most_views, _MOST_CROPS_A_FILE)]
    return np.concatenate(crops)[some], np.concatenate(scores)[some]


def look_alikes(
    model: Model, site: Sequence[Photo], seed: int
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Crops and their weights, none unless one passes for a face; and the unreadable files."""
    views = min(_MOST_VIEWS_A_FILE, _VIEWS_IN_ALL // max(len(site), 1))
    jobs = [(model, photo, views, [seed, number]) for number, photo in enumerate(site)]
    results = list(each(_mistakes, jobs, "searching", here=True))
    unread = [result for result in results if isinstance(result, str)]
    found = [result for result in results if not isinstance(result, str)]
    if not any((scores >= 0.5).any() for _, scores in found):
        return np.zeros(0), np.zeros(0), unread
    weights = [scores**2 / max((scores**2).sum(), _SURE_CROPS) for _, scores in found]
    # A clip may show several look-alikes, where a snapshot shows one.
    clips = [p.is_clip for p, r in zip(site, results, strict=True) if not isinstance(r, str)]
    weights = [
        weight * (5 if is_clip else 1) for weight, is_clip in zip(weights, clips, strict=True)
    ]
    return np.concatenate([crops for crops, _ in found]), np.concatenate(weights), unread
