"""What a descriptor learns from: batches of fresh views, with the hard tiles drawn more often."""

from collections.abc import Iterator

import numpy as np

from facecue_train.corpus import Faces
from facecue_train.decoys import make_decoys
from facecue_train.drawings import draw_tiles
from facecue_train.parallel import each
from facecue_train.quantisation import standardised
from facecue_train.recipe import LookRecipe
from facecue_train.views import Jitter, render

FACES, NON_FACES = 208, 304
"""In a batch, in this order."""

_BATCHES_A_JOB, _JOBS_A_ROUND = 8, 6
_HARDEST = 0.3  # Past this, tiles are mostly faces that the labels missed.
_EASIEST, _EASIEST_FACE = 0.01, 0.05  # Added to each hardness, so that no tile is forgotten.


class Lessons:
    """Yields batches: their tiles' numbers, standardised crops, and the faces' geometry."""

    def __init__(
        self, faces: Faces, false: list[np.ndarray], recipe: LookRecipe, seed: int
    ) -> None:
        self._faces, self._recipe, self._rng = faces, recipe, np.random.default_rng(seed)
        made = [
            draw_tiles(faces, false[0], round(recipe.drawings * len(false[-1])), self._rng),
            make_decoys(false[0], round(recipe.decoys * len(false[-1])), self._rng),
        ]
        self._sets = [faces.tiles, *made, *false]
        self._starts = np.cumsum([0, *map(len, self._sets)])
        # Sets that passed fewer stages are easier, and start with less weight.
        self._hardness = np.full(self._starts[-1], _EASIEST)
        self._hardness[self._starts[-2] :] *= 10

    def __len__(self) -> int:
        size = _BATCHES_A_JOB * _JOBS_A_ROUND
        return max(1, self._recipe.samples // (size * (FACES + NON_FACES))) * size

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for _ in range(len(self) // (_BATCHES_A_JOB * _JOBS_A_ROUND)):
            rows = self._draw(_JOBS_A_ROUND)
            jobs = list(zip(rows, self._rng.integers(2**31, size=len(rows)), strict=True))
            for part, views in zip(rows, list(each(self._batches, jobs, here=True)), strict=True):
                yield from zip(part, *views, strict=True)

    def mark(self, rows: np.ndarray, errors: np.ndarray) -> None:
        """Note how likely the descriptor was to mistake each of a batch's crops."""
        self._hardness[rows] = (self._hardness[rows] + np.minimum(errors, _HARDEST)) / 2

    def samples(self) -> np.ndarray:
        """A few thousand crops of every kind, as bytes."""
        crops, _ = self._views(self._draw(1)[0], int(self._rng.integers(2**31)))
        return crops.reshape(-1, *crops.shape[2:])

    def _draw(self, jobs: int) -> np.ndarray:
        shape, first = (jobs, _BATCHES_A_JOB), self._starts[1]
        weights = self._hardness[first:] + _EASIEST
        others = self._rng.choice(len(weights), (*shape, NON_FACES), p=weights / weights.sum())
        rows = self._faces.rows
        faces = self._faces.draw((*shape, FACES), self._rng, self._hardness[rows] + _EASIEST_FACE)
        return np.concatenate([faces, first + others], axis=2)

    def _batches(self, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        crops, geometry = self._views(rows, seed)
        return standardised(crops), geometry

    def _views(self, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng, recipe = np.random.default_rng(seed), self._recipe
        crops = np.empty((*rows.shape, recipe.side, recipe.side), np.uint8)
        frame, owners = (
            (recipe.side, recipe.face_side),
            self._starts.searchsorted(rows, "right") - 1,
        )
        faces, here = self._faces, owners == 0
        crops[here], geometry = render(
            faces.tiles, rows[here], faces.shapes, *frame, recipe.jitter, rng
        )
        # A false candidate is hard just where it was found, so it is moved less.
        jitter = Jitter(0.08, 0.1, bell=True, harshness=recipe.jitter.harshness)
        for owner in np.unique(owners[~here]):
            here, tiles = owners == owner, self._sets[owner]
            crops[here], _ = render(
                tiles, rows[here] - self._starts[owner], None, *frame, jitter, rng
            )
        return crops, geometry.reshape(len(rows), FACES, -1)
