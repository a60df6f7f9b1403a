"""Training from start to end. Each stage learns from what the ones before it let through."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from tqdm import tqdm

from facecue.detect.committee import Committee
from facecue.detect.look import Looker
from facecue.detect.mixture import Experts
from facecue.model.file import load_model
from facecue.model.parts import Calibration, Cascade, Descriptor, Model
from facecue_train import cascade as boosting
from facecue_train.calibration import calibrated
from facecue_train.corpus import MIN_FACES, Corpus, map_tiles, open_corpus, prepare
from facecue_train.datasets.crops import label_crops
from facecue_train.datasets.photos import Photo, Problems, digest
from facecue_train.errors import TrainingError
from facecue_train.looks import FittedLook, face_crops, fit_look
from facecue_train.mining import PortableProposer, mine
from facecue_train.mixture import FittedMixture, fit_mixture
from facecue_train.moments import face_moments
from facecue_train.parallel import on_cluster
from facecue_train.recipe import LookRecipe, Recipe
from facecue_train.run import Run, model_digest
from facecue_train.views import STILL, render

_PROBES = 200  # Of faces, and of non-faces.

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A finished run: the model, scikit-learn's originals, and crops to compare the two on."""

    model: Model
    looks: list[FittedLook]
    mixture: FittedMixture | None
    probes: list[np.ndarray]

    def differences(self, model: Model) -> dict[str, float]:
        """How far the runtime, running `model`, is from scikit-learn in each part."""
        found = {}
        for number, (look, original, crops) in enumerate(
            zip(model.looks, self.looks, self.probes, strict=True), 1
        ):
            ours, theirs = Looker(look).patterns(crops), original.patterns(crops)
            # As shares of the bound, so that the radii are checked too.
            shares = Committee(look.committee).depths(ours)
            expected = np.column_stack(
                [m.sums(theirs) / m.export().bound for m in original.members]
            )
            found[f"committee {number}"] = np.abs(np.log1p(shares) - np.log1p(expected)).max()
        if model.mixture and self.mixture:
            margins = Experts(model.mixture).margins(ours)
            found["the mixture"] = np.abs(margins - self.mixture.margins(theirs)).max()
        return found


def fit(
    faces: Sequence[Photo],
    scenes: Sequence[Photo],
    folder: Path,
    recipe: Recipe,
    seed: int = 0,
    base: Model | None = None,
    problems: Problems | None = None,
) -> Fitted:
    """Train into `folder`, or go on from what it holds.

    Args:
        faces: Photos that give faces, and no background. One without labels is a face crop.
        scenes: Photos that give faces, and background everywhere else. With none, the model
            has no mixture, and needs a `base` that has the recipe's kind of descriptor.
        base: A model whose cascade is kept, and its descriptors if they are of the recipe's kind.
        problems: Gains a line for each file that cannot be decoded.
    """
    kept = _kept_descriptors(base, recipe)
    if base and kept:
        plans = (recipe.looks[:1] * len(kept) + recipe.looks)[-len(kept) :]
        recipe = replace(recipe, looks=plans, min_evidence=base.min_evidence)
    if not scenes and not (base and (kept or not recipe.looks[-1].layers)):
        raise TrainingError(
            "a cascade or a learned descriptor cannot be trained from faces alone; "
            "add --scenes, or name a --base that has them"
        )
    if not faces and not any(len(photo.boxes) for photo in scenes):
        raise TrainingError(
            "no face is labelled; add --faces, or, to be rid of the false detections in these "
            "pictures, give them to `adapt`, which needs no faces"
        )
    run, settings = Run(folder), {"seed": seed, "recipe": asdict(recipe)}
    origin = {"base": base and base.record}
    inputs = {"faces": digest(faces), "scenes": digest(scenes), "base": base and model_digest(base)}
    run.begin(settings | inputs)
    index = run.stage("corpus", _prepare, folder, faces, scenes, base, seed)
    if problems is not None:
        problems.add(*index.get("problems", ()))
    corpus = open_corpus(folder, index)
    cascade = base.cascade if base else _cascade(run, corpus, recipe, seed)
    looks, false = _looks(run, cascade, kept, corpus, recipe, seed)
    mixture = None
    if false:
        mixture = run.stage("mixture", _mixture, looks[-1], corpus, false[-1], recipe, seed)

    data = {"faces": len(corpus.faces.tiles), "scenes": len(index["scenes"])}
    plain = Calibration(1.0, 0.0)
    model = Model(
        cascade,
        recipe.min_evidence,
        tuple(look.export() for look in looks),
        mixture.export() if mixture else None,
        plain,
        plain,
        float(np.exp(np.median(corpus.faces.shapes[:, 0]))),
        base.landmarks if base and kept else _teaches_landmarks(recipe, corpus),
        {"facecue": version("facecue"), **data, **settings, **origin},
    )
    model = run.stage("calibration", calibrated, model, corpus, recipe, seed, base)
    if (last := looks[-1].descriptor).layers:
        moments = face_moments(last, corpus.faces, recipe.looks[-1].usual, seed)
        model = replace(model, face_moments=moments)
    rng = np.random.default_rng(seed)
    # Where there are no non-faces, faces on their heads probe the far side of the boundary.
    others = false[0] if false else np.ascontiguousarray(corpus.faces.tiles[:_PROBES, ::-1])
    probes = [
        np.concatenate(_crops(look, corpus, others, plan, _PROBES, _PROBES, rng))
        for look, plan in zip(looks, recipe.looks, strict=True)
    ]
    fitted = Fitted(model, looks, mixture, probes)
    run.save("fitted", fitted)
    return fitted


def _teaches_landmarks(recipe: Recipe, corpus: Corpus) -> bool:
    labelled = np.isfinite(corpus.faces.shapes).all(axis=1).sum()
    return bool(recipe.looks[-1].layers and labelled >= MIN_FACES)


def _kept_descriptors(base: Model | None, recipe: Recipe) -> list[Descriptor]:
    """The base's, with their own framing, if they are of the kind that the recipe asks for."""
    if base and bool(base.looks[-1].descriptor.layers) == bool(recipe.looks[-1].layers):
        return [look.descriptor for look in base.looks]
    return []


def _prepare(
    folder: Path, faces: Sequence[Photo], scenes: Sequence[Photo], base: Model | None, seed: int
) -> dict:
    """A labelled photo that is given for both purposes is used once, as a scene."""
    background = {photo.path.resolve(): photo for photo in scenes}
    labelled: list[Photo] = []
    crops: list[Photo] = []
    for photo in faces:
        twin = background.get(photo.path.resolve())
        if photo.is_clip:
            raise TrainingError(f"{photo.path} is a clip, which has no boxes; it suits --scenes")
        if twin and not twin.labelled:
            raise TrainingError(f"{photo.path} is given as a face, and as a face-free scene")
        if not twin:
            (labelled if photo.labelled else crops).append(photo)
    problems: list[str] = []
    if crops:
        # Only a learned descriptor fits a box closely.
        finder = base if base and base.looks[-1].descriptor.layers else load_model("default")
        crops, problems = label_crops(crops, finder)
    index = prepare(folder, labelled + crops, scenes, seed)
    return {**index, "problems": problems + index["problems"]}


def _cascade(run: Run, corpus: Corpus, recipe: Recipe, seed: int) -> Cascade:
    cascade = boosting.OPEN
    # Each of boosting's short jobs reads a gigabyte of samples, which no network could feed.
    with on_cluster(None):
        for end in tqdm(recipe.stage_ends, "cascade", leave=False, disable=None):
            cascade, passed = run.stage(
                f"cascade-{end}", boosting.add_stage, cascade, end, corpus, recipe, seed
            )
    log.info("the cascade passes %.1f%% of single windows on faces", 100 * passed)
    return cascade


def _looks(
    run: Run, cascade: Cascade, kept: list[Descriptor], corpus: Corpus, recipe: Recipe, seed: int
) -> tuple[list[FittedLook], list[np.ndarray]]:
    """Each look, and the sets of false candidates that were mined for filters or the mixture."""
    looks: list[FittedLook] = []
    false: list[np.ndarray] = []
    count = recipe.committee_faces
    for number, plan in enumerate(recipe.looks):
        name, learn = f"look-{number}", plan.layers and not kept
        if corpus.scenes and (learn or number == len(recipe.looks) - 1):
            wanted = plan.false_candidates if learn else recipe.mixture_non_faces * 4
            tiles = run.folder / f"{name}-false.u8"
            run.stage(f"{name}-mining", _mine, cascade, looks, corpus, recipe, wanted, seed, tiles)
            false.append(map_tiles(tiles))
        if learn:
            descriptor = run.stage(f"{name}-filters", _filters, corpus, false, plan, seed)
        else:
            descriptor = kept[number] if kept else Descriptor(plan.side, plan.face_side)
        looks.append(
            run.stage(f"{name}-committee", fit_look, descriptor, corpus, plan, count, seed)
        )
    return looks, false


def _mine(
    cascade: Cascade,
    looks: list[FittedLook],
    corpus: Corpus,
    recipe: Recipe,
    wanted: int,
    seed: int,
    path: Path,
) -> int:
    """Mine what the cascade and lenient forms of the `looks` so far let through."""
    lenient = [
        fit_look(look.descriptor, corpus, plan.lenient, recipe.committee_faces, seed).export()
        for look, plan in zip(looks, recipe.looks, strict=False)
    ]
    proposer = PortableProposer(cascade, recipe.min_evidence, lenient)
    return mine(proposer, corpus.scenes, wanted, [seed, len(looks)], path)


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
