"""The shape of a model, and how much training each of its stages gets."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from facecue_train.views import Jitter

Split = Literal["random", "k-means"]


@dataclass(frozen=True)
class LookRecipe:
    """One look: its descriptor, eigenfaces and committee."""

    side: int
    face_side: float
    jitter: Jitter  # How far off the candidates that reach this look are.
    acceptance: float  # The share of held-out views of faces that the committee must pass.
    false_candidates: int
    layers: tuple[tuple[int, int, int], ...] = ()  # Reach, stride, outputs; none for pixels.
    length: int = 0
    samples: int = 0
    drawings: float = 0.0  # Drawn look-alikes, for each false candidate.
    decoys: float = 0.0  # Likewise.
    geometry_weights: tuple[float, ...] = (1.5, 1.5, 1.5, 0.5) + (0.2,) * 10

    @property
    def lenient(self) -> "LookRecipe":
        """For mining: a committee that loses half as many faces passes more varied non-faces."""
        return replace(self, acceptance=(1 + self.acceptance) / 2)

    @property
    def usual(self) -> Jitter:
        """Views more like everyday photos than the harsh ones that the filters learn from."""
        return replace(
            self.jitter,
            shift=self.jitter.shift * 0.75,
            log_scale=self.jitter.log_scale * 0.75,
            harshness=0.4,
        )


GLANCE = LookRecipe(
    side=24,
    face_side=16,
    jitter=Jitter(0.2, 0.28, bell=True, harshness=0.6),
    acceptance=0.97,
    false_candidates=700_000,
    layers=((4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 1, 64)),
    length=16,
    samples=24_000_000,
    geometry_weights=(1.5,) * 3 + (0.0,) * 11,  # Only its square is used.
)
STUDY = LookRecipe(
    side=36,
    face_side=24,
    jitter=Jitter(0.14, 0.19, bell=True, harshness=0.75),
    acceptance=0.993,
    false_candidates=600_000,
    layers=((4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 1, 64), (3, 1, 96), (2, 1, 128)),
    length=32,
    samples=40_000_000,
    drawings=0.04,
    decoys=0.2,
)
PIXELS = LookRecipe(
    side=20,
    face_side=18,
    jitter=Jitter(0.12, 0.18, bell=True, harshness=0.3),
    acceptance=0.99,
    false_candidates=30_000,
)


@dataclass(frozen=True)
class Recipe:
    """A whole model."""

    looks: tuple[LookRecipe, ...]
    min_evidence: float
    mixture_faces: int
    mixture_non_faces: int
    false_per_scene: float  # At a score of 0.5, on held-out scenes.
    stage_ends: tuple[int, ...] = (8, 16, 24, 32, 48, 64, 96, 128, 160, 208, 256)
    first_survival: float = 0.25
    last_survival: float = 0.005
    cascade_samples: int = 500_000  # For each stage.
    fern_tries: int = 6000
    committee_faces: int = 10_000
    experts: int = 5
    split: Split = "random"
    calibration_scenes: int = 20_000

    def survival(self, ferns: int) -> float:
        """The share of background windows that may pass this many ferns: a power law."""
        first, last = self.stage_ends[0], self.stage_ends[-1]
        progress = math.log(ferns / first) / math.log(last / first)
        return self.first_survival * (self.last_survival / self.first_survival) ** progress

    def scaled(self, effort: float) -> "Recipe":
        """The same shape of model, with the costly stages' samples scaled."""

        def some(count: int, least: int) -> int:
            return max(round(count * effort), least)

        looks = tuple(
            replace(
                look,
                samples=some(look.samples, 0),
                false_candidates=some(look.false_candidates, 2000),
            )
            for look in self.looks
        )
        return replace(
            self,
            looks=looks,
            cascade_samples=some(self.cascade_samples, 4000),
            fern_tries=some(self.fern_tries, 200),
            calibration_scenes=some(self.calibration_scenes, 1000),
        )


RECIPES = {
    "learned": Recipe((GLANCE, STUDY), 15, 8000, 7000, false_per_scene=0.003),
    "pixels": Recipe((PIXELS,), 800, 3200, 3500, false_per_scene=0.03),
}
