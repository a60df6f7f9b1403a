from dataclasses import replace

import pytest

from facecue_train.recipe import RECIPES, Recipe
from tests.train.pictures import write_set


def tiny(recipe):
    recipe = recipe.scaled(0.001)
    looks = tuple(replace(look, samples=50_000) for look in recipe.looks)
    return replace(
        recipe,
        looks=looks,
        min_evidence=1,
        stage_ends=(4, 8),
        first_survival=0.2,
        last_survival=0.05,
        committee_faces=600,
        mixture_faces=320,
        mixture_non_faces=280,
        experts=2,
        calibration_scenes=200,
    )


@pytest.fixture(scope="module")
def tiny_recipes():
    """The command trains every stage, each in a moment."""
    with pytest.MonkeyPatch.context() as patch:
        for name, recipe in RECIPES.items():
            patch.setitem(RECIPES, name, tiny(recipe))
        patch.setattr(Recipe, "scaled", lambda self, effort: self)
        yield


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """The options that name a small set of faces and one of scenes."""
    folder = tmp_path_factory.mktemp("data")
    faces, scenes = write_set(folder / "faces", 100, 0, 0), write_set(folder / "scenes", 40, 40, 1)
    return "--faces", faces, "--scenes", scenes
