"""Training from start to end. Each stage learns from what the ones before it let through."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from tqdm import tqdm

from facecue.detect.candidates import Proposer
from facecue.model.parts import Calibration, Cascade, Descriptor, Model
from facecue_train import cascade as boosting
from facecue_train.annotations import Photo
from facecue_train.calibration import calibrate, try_on
from facecue_train.corpus import Corpus, map_tiles, open_corpus, prepare
from facecue_train.errors import TrainingError
from facecue_train.looks import FittedLook, face_crops, fit_look
from facecue_train.mining import mine
from facecue_train.mixture import FittedMixture, fit_mixture
from facecue_train.recipe import LookRecipe, Recipe
from facecue_train.run import Run
from facecue_train.views import STILL, render

_PROBES = 200  # Of faces, and of non-faces.

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A finished run: the model, scikit-learn's originals, and crops to compare the two on."""

    model: Model
    looks: list[FittedLook]
    mixture: FittedMixture
    probes: list[np.ndarray]


def fit(
    faces: Sequence[Photo],
    scenes: Sequence[Photo],
    folder: Path,
    recipe: Recipe,
    seed: int = 0,
    base: Model | None = None,
) -> Fitted:
    """Train into `folder`, or go on from what it holds.

    Args:
        faces: Photos that give faces, and no background.
        scenes: Photos that give faces, and background everywhere else.
        base: A model whose cascade is kept, and its descriptors if they are of the recipe's kind.
    """
    if len(scenes) < 10:
        raise TrainingError(
            f"training needs at least 10 scenes to take background from, not {len(scenes)}"
        )
    run = Run(folder)
    settings = {"seed": seed, "recipe": asdict(recipe)}
    run.begin(
        {
            **settings,
            "faces": _digest(faces),
            "scenes": _digest(scenes),
            "base": base and base.record,
        }
    )
    corpus = open_corpus(folder, run.stage("corpus", prepare, folder, faces, scenes, seed))
    cascade = base.cascade if base else _cascade(run, corpus, recipe, seed)

    kept = [look.descriptor for look in base.looks if look.descriptor.layers] if base else []
    looks: list[FittedLook] = []
    false: list[np.ndarray] = []
    for number, plan in enumerate(recipe.looks):
        name, proposer = (
            f"look-{number}",
            Proposer(cascade, recipe.min_evidence, [look.export() for look in looks]),
        )
        learn = plan.layers and len(kept) != len(recipe.looks)
        wanted, tiles = (
            plan.false_candidates if learn else recipe.mixture_non_faces * 4,
            folder / f"{name}-false.u8",
        )
        run.stage(f"{name}-mining", mine, proposer, corpus.scenes, wanted, [seed, number], tiles)
        false.append(map_tiles(tiles))
        if learn:
            descriptor = run.stage(f"{name}-filters", _filters, corpus, false, plan, seed)
        else:
            descriptor = kept[number] if plan.layers else Descriptor(plan.side, plan.face_side)
        looks.append(
            run.stage(
                f"{name}-committee",
                fit_look,
                descriptor,
                corpus,
                plan,
                recipe.committee_faces,
                seed,
            )
        )
    mixture = run.stage("mixture", _mixture, looks[-1], corpus, false[-1], recipe, seed)

    data = {"faces": len(corpus.faces.tiles), "scenes": len(scenes)}
    record = {"facecue": version("facecue"), **data, **settings, "base": base and base.record}
    plain = Calibration(1.0, 0.0)
    aspect = float(np.exp(np.median(corpus.faces.shapes[:, 0])))
    exported = tuple(look.export() for look in looks)
    model = Model(
        cascade, recipe.min_evidence, exported, mixture.export(), plain, plain, aspect, record
    )
    model = run.stage("calibration", _calibrated, model, corpus, recipe, seed)
    rng = np.random.default_rng(seed)
    probes = [
        np.concatenate(_crops(look, corpus, false[0], plan, _PROBES, _PROBES, rng))
        for look, plan in zip(looks, recipe.looks, strict=True)
    ]
    return run.stage("fitted", Fitted, model, looks, mixture, probes)


def _digest(photos: Sequence[Photo]) -> str:
    """Changes with the labels and the file names, but not when the data is moved."""
    digest = hashlib.sha256()
    for photo in photos:
        digest.update(
            ascii(photo.path.name).encode() + photo.boxes.tobytes() + photo.ignored.tobytes()
        )
    return digest.hexdigest()


def _cascade(run: Run, corpus: Corpus, recipe: Recipe, seed: int) -> Cascade:
    cascade = boosting.OPEN
    for end in tqdm(recipe.stage_ends, "cascade", leave=False):
        cascade, passed = run.stage(
            f"cascade-{end}", boosting.add_stage, cascade, end, corpus, recipe, seed
        )
    log.info("the cascade passes %.1f%% of single windows on faces", 100 * passed)
    return cascade


def _filters(corpus: Corpus, false: list[np.ndarray], plan: LookRecipe, seed: int) -> Descriptor:
    from facecue_train.filters import learn_descriptor

    return learn_descriptor(corpus.faces, false, plan, seed)


def _crops(
    look: FittedLook,
    corpus: Corpus,
    false: np.ndarray,
    plan: LookRecipe,
    faces: int,
    non_faces: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    descriptor, rows = look.descriptor, rng.permutation(len(false))[:non_faces]
    negatives, _ = render(false, rows, None, descriptor.side, descriptor.face_side, STILL, rng)
    return face_crops(corpus.faces, faces, descriptor, plan.usual, rng), negatives


def _mixture(
    look: FittedLook, corpus: Corpus, false: np.ndarray, recipe: Recipe, seed: int
) -> FittedMixture:
    """The mixture only ever sees what the committee accepts, so it learns from those first."""
    rng, wanted = np.random.default_rng(seed), recipe.mixture_non_faces
    crops = _crops(look, corpus, false, recipe.looks[-1], recipe.mixture_faces, 8 * wanted, rng)
    faces, non_faces = map(look.patterns, crops)
    accepted = np.any(
        [m.distances(non_faces) <= m.radius + m.enlargement for m in look.members], axis=0
    )
    non_faces = rng.permutation(non_faces[np.argsort(~accepted, kind="stable")[:wanted]])
    return fit_mixture(faces, non_faces, recipe.experts, recipe.split, seed)


def _calibrated(model: Model, corpus: Corpus, recipe: Recipe, seed: int) -> Model:
    trial = try_on(model, corpus.held_out_scenes, recipe.calibration_scenes, seed)
    detection, classification = (
        calibrate(trial, recipe.false_per_scene, use) for use in (True, False)
    )
    return replace(model, detection=detection, classification=classification)
