"""One picture's way through a model, stage by stage."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from facecue.detect.candidates import Proposer
from facecue.detect.detector import Detector, large_enough
from facecue.detect.look import Looker
from facecue.detect.pyramid import Pyramid
from facecue.detect.scoring import best_of_each_face
from facecue.detect.verdicts import Judge
from facecue.detect.windows import image_tiles
from facecue.model.parts import Model
from facecue_train.boxes import overlaps, squares_of
from facecue_train.evaluation.judging import Truth, Verdict
from facecue_train.scenes import MATCH
from facecue_train.tiles import cut_tiles

SHOWN = 16
"""The examples of each kind that a report shows."""

Result = TypeVar("Result")


class Example(NamedTuple):
    """A picture for the report. The highest ranks are shown."""

    rank: tuple[float, ...]
    name: str
    square: list[float]  # Centre x, centre y, size, score.
    tile: np.ndarray


@dataclass(frozen=True, eq=False)
class Seen:
    """What one look made of a picture's candidates."""

    acceptances: np.ndarray  # For each member, the candidates that it was the first to accept.
    typical: list[list[Example]]  # For each member.
    crops: np.ndarray  # Those on faces,
    patterns: np.ndarray  # and their patterns.


@dataclass(frozen=True, eq=False)
class Trace:
    sizes: np.ndarray  # Of the counted faces.
    verdicts: dict[str, Verdict]  # By way of scoring: model, no_evidence, cascade.
    stages: np.ndarray  # A row a stage: squares in, squares out, faces left, false left, seconds.
    looks: list[Seen]
    misses: list[Example]
    false: list[Example]


def _timed(work: Callable[..., Result], *args: Any) -> tuple[Result, float]:
    """In this thread's processor time, which other work on the machine changes little."""
    start = time.thread_time()
    return work(*args), time.thread_time() - start


class Tracer:
    """Runs the device's own stages one at a time, and then the whole `Detector`."""

    def __init__(self, model: Model, min_size: float, threshold: float) -> None:
        self._min_size, self._threshold = float(min_size), threshold
        plain = replace(model, detection=model.classification)
        self._detectors = {
            "model": Detector(model, min_size, threshold=0),
            "no_evidence": Detector(plain, min_size, threshold=0),
        }
        self._detectors["model"].warm_up()
        self._lookers = [Looker(look) for look in model.looks]
        self._proposers = [
            Proposer(model.cascade, model.min_evidence, model.looks[:count])
            for count in range(len(model.looks))
        ]
        self._judge = Judge(model)

    def trace(self, name: str, pixels: np.ndarray, truth: Truth) -> Trace:
        def examples(squares: np.ndarray, ranks: np.ndarray, count: int = SHOWN) -> list[Example]:
            best = np.lexsort(-ranks.T[::-1])[:count]
            rows = (
                ranks[best].tolist(),
                squares[best].tolist(),
                cut_tiles(pixels, squares[best, :3]),
            )
            return [Example(tuple(r), name, s, tile) for r, s, tile in zip(*rows, strict=True)]

        verdicts = {}
        for scoring, detector in self._detectors.items():
            faces = detector.detect(pixels)
            verdicts[scoring] = truth.judge(
                np.column_stack([squares_of(faces), [face.score for face in faces]])
            )

        tiles = image_tiles(pixels.shape[1], pixels.shape[0], self._min_size, np.inf)
        pyramid, building = _timed(Pyramid.of, pixels)
        candidates, scanning = _timed(self._proposers[0].propose, pyramid, tiles)
        verdicts["cascade"] = truth.judge(candidates[best_of_each_face(candidates)])
        windows = (tiles[:, 3] * tiles[:, 4]).sum()
        stages, looks = (
            [(windows, len(candidates), *truth.tally(candidates), building + scanning)],
            [],
        )
        for number, looker in enumerate(self._lookers, 1):
            if number == len(self._lookers):
                candidates = large_enough(candidates, self._min_size)
            (passed, _, _), seconds = _timed(looker.examine, pyramid, candidates)
            if number < len(self._proposers):
                passed = self._proposers[number].propose(pyramid, tiles)
            stages.append((len(candidates), len(passed), *truth.tally(passed), seconds))
            looks.append(self._seen(looker, pyramid, candidates, truth, examples))
            last, candidates = candidates, passed

        # The judge's time, less that of the look with which it starts.
        works = self._judge.weigh, self._lookers[-1].examine
        whole, look_alone = (_timed(work, pyramid, last)[1] for work in works)
        seconds = max(whole - look_alone, 0)
        verdict = verdicts["model"]
        found, false = verdict.scores >= self._threshold, verdict.false[:, 3] >= self._threshold
        stages.append(
            (len(candidates), found.sum() + false.sum(), found.sum(), false.sum(), seconds)
        )
        missed = np.column_stack([truth.faces, verdict.scores.clip(0)])[~found]
        return Trace(
            truth.faces[:, 2],
            verdicts,
            np.array(stages, float),
            looks,
            examples(missed, missed[:, [3, 2]] * [-1, 1]),
            examples(verdict.false[false], verdict.false[false, 3:]),
        )

    def _seen(
        self,
        looker: Looker,
        pyramid: Pyramid,
        candidates: np.ndarray,
        truth: Truth,
        examples: Callable[..., list[Example]],
    ) -> Seen:
        patterns = looker.patterns(crops := looker.crops(pyramid, candidates))
        depths = looker.committee.depths(patterns)
        fits = overlaps(candidates, truth.faces).max(axis=1, initial=0)
        # One a picture, so that a member's faces are not all from one crowd.
        typical = [
            examples(candidates[own], depth[own, None], 1)
            for depth in depths.T
            for own in [(fits >= 0.6) & (depth >= 1)]
        ]
        on_face = fits >= MATCH
        return Seen(
            looker.committee.votes(patterns).sum(axis=0), typical, crops[on_face], patterns[on_face]
        )
