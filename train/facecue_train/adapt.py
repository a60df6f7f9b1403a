"""Adapting a model to one site, from what it mistakes there and nothing else."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from facecue.capture.images import ImageError
from facecue.capture.jpeg import jpeg
from facecue.detect.descriptor import Describer
from facecue.detect.detector import Detector
from facecue.detect.verdicts import Judge
from facecue.files import atomic_write
from facecue.model.file import load_model
from facecue.model.parts import Model
from facecue_train.boxes import squares_of
from facecue_train.corpus import Scene
from facecue_train.datasets.photos import Photo, Problems, digest
from facecue_train.errors import TrainingError
from facecue_train.look_alikes import look_alikes, scenes_of
from facecue_train.moments import activations
from facecue_train.parallel import each
from facecue_train.run import Run, model_digest
from facecue_train.scenes import is_background
from facecue_train.vetoes import fit_vetoes, vetoed, with_vetoes

SHEET = "look-alikes.jpg"
MOST_FILES = 2000

_ROUNDS = 3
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
    run.begin({"seed": seed, "base": model_digest(model), "site": digest(site)})
    crops, weights, unread = run.stage("look-alikes", _first_round, model, site, seed)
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
        more, heavy, _ = run.stage(f"left-{number}", look_alikes, adapted, site, seed + number)
        if not len(more):
            break
        crops = np.concatenate([crops, more])
        weights = np.concatenate([weights, heavy * weights.sum() / heavy.sum() / 2])
    _report(model, adapted, site)
    _write_sheet(folder / SHEET, crops, vetoes.firing(hidden))

    probes = np.concatenate([crops[:200], crops[:200, ::-1], np.zeros_like(crops[:1])])
    outputs = Describer(look.descriptor).describe(probes)
    firing = vetoes.firing(activations(look.descriptor, probes))
    # While a vector is half swapped, float32's rounding is magnified a hundredfold.
    steady = ~firing.any(axis=1) | (firing.sum(axis=1) > 1)
    result = Adapted(adapted, probes[steady], vetoed(outputs, firing, non_face)[steady])
    run.save("fitted", result)
    return result


def _first_round(
    model: Model, site: Sequence[Photo], seed: int
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """A refusal saves no stage, so that the same folder can be tried with more files."""
    crops, weights, unread = look_alikes(model, site, seed)
    if not len(crops):
        raise TrainingError(
            unread[0]
            if len(unread) == len(site) > 0
            else "the model finds no face in these files, so there is nothing to adapt to"
        )
    return crops, weights, unread


def _non_face(model: Model, crops: np.ndarray) -> np.ndarray:
    """The vector of a typical crop that the committee rejects."""
    judge, crops = Judge(model), np.concatenate([crops[:300, ::-1], np.zeros_like(crops[:1])])
    patterns, descriptor = judge.looker.patterns(crops), judge.looker.descriptor
    rejected = np.flatnonzero(~judge.looker.committee.accepts(patterns))
    if not len(rejected):
        raise TrainingError("the base's committee accepts even a blank crop; fit it again")
    typical = rejected[np.argsort(judge.margins(patterns[rejected]))[len(rejected) // 2]]
    return Describer(descriptor).describe(crops[[typical]])[0, : descriptor.length]


def _false_counts(detectors: list[Detector], photo: Photo) -> list[int]:
    """In how many of the file's pictures each detector finds a false face; then their number."""
    try:
        scenes = scenes_of(photo)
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
        file.write(jpeg(cv2.resize(sheet, None, fx=2, fy=2)))
