"""A whole data set's traces, summed up in memory that does not grow with its pictures."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from facecue.capture.images import ImageError
from facecue.model.parts import Look, Model
from facecue_train.datasets.photos import Photo, Problems
from facecue_train.errors import TrainingError
from facecue_train.evaluation.judging import Curve, Truth, Verdict, percent
from facecue_train.evaluation.tracing import SHOWN, Example, Seen, Trace, Tracer
from facecue_train.parallel import each

_SIZE_STEPS = (1, 1.4, 2, 2.8, 4, 5.6)  # Times the least size.


def _best(examples: list[Example], count: int = SHOWN) -> list[Example]:
    return heapq.nlargest(count, examples, key=lambda example: example.rank)


class LookResults:
    """A look's members at work, and its eigenfaces as pictures."""

    def __init__(self, look: Look) -> None:
        self.look = look
        self.acceptances = np.zeros(len(look.committee), int)
        self.typical: list[list[Example]] = [[] for _ in look.committee]
        terms = len(look.eigenfaces.components) + 1
        self._gram = np.zeros((terms, terms))
        self._products = np.zeros((terms, look.descriptor.side**2))

    def add(self, seen: Seen) -> None:
        self.acceptances += seen.acceptances
        self.typical = [_best(a + b, 8) for a, b in zip(self.typical, seen.typical, strict=True)]
        terms = np.column_stack([np.ones(len(seen.patterns)), seen.patterns[:, :-1]])
        pixels = seen.crops.reshape(len(terms), self._products.shape[1]).astype(float)
        pixels -= pixels.mean(axis=1, keepdims=True)
        self._gram += terms.T @ terms
        self._products += terms.T @ (pixels / (pixels.std(axis=1, keepdims=True) + 1))

    def eigenfaces(self) -> np.ndarray:
        """The mean face and then each component, as pictures; none if there were too few faces.

        A learned vector is no picture, so its components are shown by regressing crops on them.
        """
        side, space = self.look.descriptor.side, self.look.eigenfaces
        if not self.look.descriptor.layers:
            return np.vstack([space.mean, space.components]).reshape(-1, side, side)
        if self._gram[0, 0] < 3 * len(self._gram):
            return np.zeros((0, side, side))
        return np.linalg.lstsq(self._gram, self._products, rcond=None)[0].reshape(-1, side, side)


@dataclass(eq=False)
class Results:
    model: Model
    min_size: float
    threshold: float
    looks: list[LookResults]
    stage_sums: np.ndarray
    sizes: list[np.ndarray] = field(default_factory=list)
    verdicts: list[dict[str, Verdict]] = field(default_factory=list)
    misses: list[Example] = field(default_factory=list)
    false: list[Example] = field(default_factory=list)

    def add(self, trace: Trace) -> None:
        self.sizes.append(trace.sizes)
        self.verdicts.append(trace.verdicts)
        self.stage_sums += trace.stages
        self.misses, self.false = _best(self.misses + trace.misses), _best(self.false + trace.false)
        for look, seen in zip(self.looks, trace.looks, strict=True):
            look.add(seen)

    def curve(self, scoring: str) -> Curve:
        return Curve.of([each_way[scoring] for each_way in self.verdicts])

    def figures(self) -> dict[str, Any]:
        """Recalls are percentages, and None where there is no face to find."""
        curve = self.curve("model")
        found = curve.faces >= self.threshold
        fits = np.concatenate([verdicts["model"].overlaps for verdicts in self.verdicts])[found]
        return {
            "images": curve.images,
            "faces": len(found),
            "recall": curve.recall(),
            "recall_without_cascade_score": self.curve("no_evidence").recall(),
            "recall_of_cascade_alone": self.curve("cascade").recall(),
            "threshold": self.threshold,
            "threshold_recall": percent(found.sum(), len(found)),
            "threshold_false_per_image": round(float(self.stage_sums[-1, 3] / curve.images), 4),
            "median_overlap": round(float(np.median(fits)), 3) if len(fits) else None,
            "stages": self._stages(len(found), curve.images),
            "sizes": self._by_size(found),
            "acceptances": [look.acceptances.tolist() for look in self.looks],
        }

    def _stages(self, faces: int, images: int) -> list[dict[str, Any]]:
        looks = [f"Look {number}" for number in range(1, len(self.looks) + 1)]
        names = ["Cascade", *looks, "Mixture" if self.model.mixture else "Score"]
        return [
            {
                "name": name,
                "in_per_image": round(came / images, 3),
                "out_per_image": round(went / images, 3),
                "false_per_image": round(false / images, 3),
                "rejected": percent(came - went, came),
                "faces_left": percent(left, faces),
                "milliseconds": round(1000 * seconds / images, 4),
            }
            for name, (came, went, left, false, seconds) in zip(
                names, self.stage_sums.tolist(), strict=True
            )
        ]

    def _by_size(self, found: np.ndarray) -> list[dict[str, Any]]:
        sizes, rows = np.concatenate(self.sizes), []
        for low, high in pairwise([*(round(self.min_size * step) for step in _SIZE_STEPS), None]):
            if (inside := (sizes >= low) & (sizes < (high or np.inf))).any():
                recall = percent(found[inside].sum(), inside.sum())
                rows.append({"from": low, "to": high, "faces": int(inside.sum()), "recall": recall})
        return rows


def _trace_file(tracer: Tracer, photo: Photo, min_size: float) -> list[Trace] | str:
    truth = Truth(photo, min_size)
    try:
        return [tracer.trace(name, pixels, truth) for name, pixels in photo.pictures()]
    except ImageError as error:
        return str(error)


def evaluate(
    model: Model, photos: Sequence[Photo], min_size: float, threshold: float, problems: Problems
) -> Results:
    tracer, looks = Tracer(model, min_size, threshold), list(map(LookResults, model.looks))
    results = Results(model, min_size, threshold, looks, np.zeros((len(looks) + 2, 5)))
    jobs = [(tracer, photo, min_size) for photo in photos]
    for traces in each(_trace_file, jobs, "evaluating", here=True):
        if isinstance(traces, str):
            problems.add(traces)
        else:
            for trace in traces:
                results.add(trace)
    if not results.verdicts:
        raise TrainingError(f"no image could be read; {len(problems)} images or rows were left out")
    return results
