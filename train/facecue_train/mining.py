"""False candidates: what the stages so far mistake for faces, cut from scenes as tiles."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from facecue.detect.candidates import Proposer
from facecue.detect.pyramid import Pyramid
from facecue.detect.windows import image_tiles
from facecue.files import atomic_write
from facecue.model.parts import Cascade, Look
from facecue_train.corpus import Scene
from facecue_train.errors import TrainingError
from facecue_train.parallel import each, in_batches, worker_count
from facecue_train.scenes import is_background, vary
from facecue_train.tiles import cut_tiles

MIN_FALSE_CANDIDATES = 100
_SCENES_A_JOB, _JOBS_A_ROUND = 100, 8
_MOST_A_SCENE = 24


class PortableProposer(Proposer):
    """A proposer that a Dask worker can build again: its kernels' memory cannot be sent."""

    def __init__(self, cascade: Cascade, min_evidence: float, looks: Sequence[Look]) -> None:
        super().__init__(cascade, min_evidence, looks)
        self._parts = cascade, min_evidence, looks

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._parts


def search(
    proposer: Proposer,
    scenes: Sequence[Scene],
    count: int,
    rng: np.random.Generator,
    upright: bool = False,
) -> Iterator[tuple[Scene, Pyramid, np.ndarray]]:
    """Yield `count` random variants of scenes, each with its candidates."""
    for number in rng.integers(len(scenes), size=count):
        scene = vary(scenes[number], rng, darken=0.06, upright=upright)
        pyramid, (height, width) = Pyramid.of(scene.pixels), scene.pixels.shape
        # Smaller candidates would be blurrier than any face, and so easy to tell from one.
        tiles = image_tiles(width, height, rng.uniform(20, 27), math.inf)
        yield scene, pyramid, proposer.propose(pyramid, tiles)


def _false_tiles(proposer: Proposer, scenes: Sequence[Scene], seed: list[int]) -> np.ndarray:
    rng, tiles = np.random.default_rng(seed), []
    for scene, _, candidates in search(proposer, scenes, _SCENES_A_JOB, rng):
        false = candidates[is_background(scene, candidates)]
        tiles.append(cut_tiles(scene.pixels, rng.permutation(false[:, :3])[:_MOST_A_SCENE]))
    return np.concatenate(tiles)


def mine(
    proposer: Proposer, scenes: Sequence[Scene], wanted: int, seed: list[int], path: Path
) -> int:
    """Write about `wanted` tiles to `path`, searching at most as many scenes; count them."""
    count, rounds = 0, math.ceil(wanted / _SCENES_A_JOB / _JOBS_A_ROUND)
    jobs = [(proposer, scenes, [*seed, job]) for job in range(rounds * _JOBS_A_ROUND)]
    at_once = _JOBS_A_ROUND * math.ceil(worker_count() / _JOBS_A_ROUND)
    with (
        atomic_write(path) as file,
        tqdm(desc="mining", total=wanted, leave=False, disable=None) as progress,
    ):
        for batch in in_batches(jobs, at_once):
            # Mining ends after a whole round, however many rounds the workers did at once.
            for results in in_batches(list(each(_false_tiles, batch)), _JOBS_A_ROUND):
                if count < wanted:
                    file.writelines(tiles.tobytes() for tiles in results)
                    count += sum(map(len, results))
            progress.update(count - progress.n)
            if count >= wanted:
                break
        if count < MIN_FALSE_CANDIDATES:
            raise TrainingError(
                f"the scenes gave {count} false candidates, and training needs "
                f"{MIN_FALSE_CANDIDATES}; add busier scenes, fit from faces alone, or, "
                "to be rid of one site's false detections, use `adapt`"
            )
    return count
