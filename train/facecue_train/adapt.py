"""Adapting a model to one site, from what it mistakes there and nothing else."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from facecue.capture.images import ImageError
from facecue.cli.pictures import encode
from facecue.detect.candidates import Proposer
from facecue.detect.descriptor import Describer
from facecue.detect.detector import Detector
from facecue.detect.pyramid import Pyramid
from facecue.detect.scoring import probabilities
from facecue.detect.verdicts import Judge
from facecue.files import atomic_write
from facecue.model.file import load_model
from facecue.model.parts import Model
from facecue_train.boxes import squares_of
from facecue_train.corpus import Scene
from facecue_train.datasets.photos import Photo, Problems, digest
from facecue_train.errors import TrainingError
from facecue_train.mining import search
from facecue_train.moments import activations
from facecue_train.parallel import each
from facecue_train.run import Run
from facecue_train.scenes import is_background
from facecue_train.vetoes import fit_vetoes, vetoed, with_vetoes

SHEET = "look-alikes.jpg"
MOST_FILES = 2000

_VIEWS_A_PICTURE, _MOST_VIEWS_A_FILE, _VIEWS_IN_ALL = 200, 2000, 100_000
_MOST_CROPS_A_FILE = 2000
_NEAR_MISS = 0.1  # In other light, what scores this much may pass 0.5.
_STRAYS, _ROUNDS = 2, 3
_USUAL_EVIDENCE = 2000
_SURE_CROPS = 20  # A file with this many weighs as much as any other.
_SMALLEST_FACE = 32
_SHEET_COLUMNS = 16

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Adapted:
    """A finished run: the model, and the outputs that its last descriptor must give some crops."""

    model: Model
    probes: np.ndarray
    outputs: np.ndarray

    def differences(self, model: Model) -> dict[str, float]:
        outputs = Describer(model.looks[-1].descriptor).describe(self.probes)
        return {"the vetoes": np.abs(outputs - self.outputs).max()}


def adapt(site: Sequence[Photo], base: str, folder: Path, seed: int, problems: Problems) -> Adapted:
    """Add vetoes to the `base` model for whatever it finds in `site` outside labelled boxes."""
    model = load_model(base)
    look = model.looks[-1]
    if model.face_moments is None:
        raise TrainingError(
            f"{base} cannot be adapted: that takes a learned descriptor that has not been adapted "
            "yet. Adapt `default` or a model from `fit`, with all the clips and snapshots at once"
        )
    if len(site) > MOST_FILES:
        raise TrainingError(
            f"adapting takes up to {MOST_FILES} files, not {len(site)}; a few of each "
            "look-alike are enough, and `fit --base` suits a large collection"
        )
    run, settings = Run(folder), {"seed": seed, "base": model.record}
    run.begin({**settings, "site": digest(site)})
    crops, weights, unread = run.stage("look-alikes", _look_alikes, model, site, seed)
    if not len(crops):
        raise TrainingError(
            unread[0]
            if len(unread) == len(site) > 0
            else "the model finds no face in these files, so there is nothing to adapt to"
        )
    problems.add(*unread)

    non_face = _non_face(model, crops)
    for number in range(1, _ROUNDS + 1):
        hidden = activations(look.descriptor, crops)
        vetoes = fit_vetoes(hidden, weights, model.face_moments, seed)
        last = replace(look, descriptor=with_vetoes(look.descriptor, vetoes, non_face))
        record = {"adapted_to_files": len(site), "vetoes": len(vetoes.slopes), **settings}
        adapted = replace(model, looks=(*model.looks[:-1], last), face_moments=None, record=record)
        if number == _ROUNDS:
            break
        # What still gets through joins in, with half as much weight as all before it.
        more, heavy, _ = run.stage(f"left-{number}", _look_alikes, adapted, site, seed + number)
        if not len(more):
            break
        crops = np.concatenate([crops, more])
        weights = np.concatenate([weights, heavy * weights.sum() / heavy.sum() / 2])
    _report(model, adapted, site)
    _write_sheet(folder / SHEET, crops, vetoes.firing(hidden))

    probes = np.concatenate([crops[:200], crops[:200, ::-1]])
    outputs = Describer(look.descriptor).describe(probes)
    firing = vetoes.firing(activations(look.descriptor, probes))
    result = Adapted(adapted, probes, vetoed(outputs, firing, non_face))
    run.save("fitted", result)
    return result


def _non_face(model: Model, crops: np.ndarray) -> np.ndarray:
    """The vector of a typical crop that the committee rejects."""
    judge, crops = Judge(model), np.concatenate([crops[:300, ::-1], np.zeros_like(crops[:1])])
    patterns, descriptor = judge.looker.patterns(crops), judge.looker.descriptor
    rejected = np.flatnonzero(~judge.looker.committee.accepts(patterns))
    if not len(rejected):
        raise TrainingError("the base's committee accepts even a blank crop; fit it again")
    typical = rejected[np.argsort(judge.margins(patterns[rejected]))[len(rejected) // 2]]
    return Describer(descriptor).describe(crops[[typical]])[0, : descriptor.length]


def _scenes(photo: Photo) -> list[Scene]:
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
        scenes = _scenes(photo)
    except ImageError as error:
        return str(error)
    rng, judge = np.random.default_rng(seed), Judge(model)
    looker = judge.looker
    proposer = Proposer(model.cascade, model.min_evidence, model.looks[:-1])

    def mistaken(pyramid: Pyramid, squares: np.ndarray) -> tuple[np.ndarray, ...]:
        cut = looker.crops(pyramid, squares)
        accepted = np.flatnonzero(looker.committee.accepts(looker.patterns(cut)))
        judged, _, margins = judge.weigh(pyramid, squares)
        score = probabilities(model.detection, margins, judged[:, 3])
        kept = accepted[score >= _NEAR_MISS]
        return squares[kept], cut[kept], score[score >= _NEAR_MISS]

    crops, scores = [np.zeros((0, *[looker.descriptor.side] * 2), np.uint8)], [np.zeros(0)]
    for view in range(min(_VIEWS_A_PICTURE * len(scenes), most_views)):
        original = _rescaled(scenes[view * 97 % len(scenes)], rng)
        for scene, pyramid, found in search(proposer, [original], 1, rng, upright=True):
            if not (photo.is_clip or photo.labelled):
                found = np.concatenate([found, _middle(scene, rng)])
            squares, *direct = mistaken(pyramid, found[is_background(scene, found)])
            _, *strays = mistaken(pyramid, _strayed(squares, rng))
            for cut, score in direct, strays:
                crops.append(cut)
                scores.append(score)
    some = rng.permutation(sum(map(len, crops)))[: min(most_views, _MOST_CROPS_A_FILE)]
    return np.concatenate(crops)[some], np.concatenate(scores)[some]


def _look_alikes(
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


def _false_counts(detectors: list[Detector], photo: Photo) -> list[int]:
    """In how many of the file's pictures each detector finds a false face; then their number."""
    try:
        scenes = _scenes(photo)
    except ImageError:
        scenes = []

    def errs(detector: Detector, scene: Scene) -> bool:
        return bool(is_background(scene, squares_of(detector.detect(scene.pixels))).any())

    return [
        *(sum(errs(detector, scene) for scene in scenes) for detector in detectors),
        len(scenes),
    ]


def _report(before: Model, after: Model, site: Sequence[Photo]) -> None:
    detectors = [Detector(model, min_size=_SMALLEST_FACE) for model in (before, after)]
    counts = list(each(_false_counts, [(detectors, photo) for photo in site], "checking", True))
    log.info("pictures with a false face: %d before and %d after, of %d", *np.sum(counts, axis=0))
    for photo, (_, left, _) in zip(site, counts, strict=True):
        if left:
            log.warning("%s still gives a false face; an ignore zone would silence it", photo.path)


def _write_sheet(path: Path, crops: np.ndarray, firings: np.ndarray) -> None:
    """For each veto, the crop that fires it most."""
    best = crops[firings.argmax(axis=0)]
    best = np.pad(best, ((0, -len(best) % _SHEET_COLUMNS), (1, 1), (1, 1)))
    sheet = np.vstack([np.hstack(list(row)) for row in np.split(best, len(best) // _SHEET_COLUMNS)])
    with atomic_write(path) as file:
        file.write(encode(cv2.resize(sheet, None, fx=2, fy=2)))
