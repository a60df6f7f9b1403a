"""Fitting a look's eigenfaces and committee to faces, through a given descriptor."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from facecue.detect.descriptor import Describer
from facecue.model.parts import Descriptor, Look
from facecue_train.committee import Svdd, fit_committee
from facecue_train.corpus import Corpus, Faces
from facecue_train.eigenfaces import export_eigenfaces, fit_eigenfaces, to_patterns
from facecue_train.recipe import LookRecipe
from facecue_train.views import Jitter, render

_LEAST_COMPONENTS = 8  # Learned faces vary mostly by pose, which alone would leave two or three.
_VIEWS_A_FACE = 5


@dataclass(frozen=True, eq=False)
class FittedLook:
    """A look as scikit-learn holds it."""

    descriptor: Descriptor
    pca: PCA
    members: list[Svdd]

    def patterns(self, crops: np.ndarray) -> np.ndarray:
        return to_patterns(self.pca, _vectors(self.descriptor, crops))

    def export(self) -> Look:
        return Look(
            self.descriptor, export_eigenfaces(self.pca), tuple(m.export() for m in self.members)
        )


def _vectors(descriptor: Descriptor, crops: np.ndarray) -> np.ndarray:
    return Describer(descriptor).describe(crops)[:, : descriptor.length]


def face_crops(
    faces: Faces, count: int, descriptor: Descriptor, jitter: Jitter, rng: np.random.Generator
) -> np.ndarray:
    """At most `count` random views; more than a few of each face would add nothing."""
    rows = faces.draw(min(count, _VIEWS_A_FACE * len(faces.rows)), rng)
    return render(
        faces.tiles, rows, faces.shapes, descriptor.side, descriptor.face_side, jitter, rng
    )[0]


def fit_look(
    descriptor: Descriptor, corpus: Corpus, recipe: LookRecipe, count: int, seed: int
) -> FittedLook:
    """Fit to `count` views of faces, and set the radii on as many of held-out ones."""
    rng = np.random.default_rng(seed)
    faces, held_out = (
        _vectors(descriptor, face_crops(part, count, descriptor, recipe.usual, rng))
        for part in (corpus.faces, corpus.held_out_faces)
    )
    pca = fit_eigenfaces(faces, _LEAST_COMPONENTS)
    members = fit_committee(
        to_patterns(pca, faces), to_patterns(pca, held_out), recipe.acceptance, seed
    )
    return FittedLook(descriptor, pca, members)
