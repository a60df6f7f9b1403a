"""Tiny models, trained through every stage from nothing."""

from dataclasses import replace

import pytest

from facecue import Detector
from facecue_train.errors import TrainingError
from facecue_train.export import export
from facecue_train.recipe import RECIPES
from facecue_train.run import Run
from tests.train.pictures import false_per_picture, share_found, train, write_set


def tiny(recipe):
    looks = tuple(replace(look, samples=50_000, false_candidates=2000) for look in recipe.looks)
    return replace(
        recipe.scaled(0.001),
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


@pytest.fixture(scope="module", autouse=True)
def tiny_recipes():
    with pytest.MonkeyPatch.context() as patch:
        for name, recipe in RECIPES.items():
            patch.setitem(RECIPES, name, tiny(recipe))
        patch.setattr(type(recipe), "scaled", lambda self, effort: self)
        yield


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    faces, scenes = write_set(folder / "faces", 100, 0, 0), write_set(folder / "scenes", 40, 40, 1)
    return "--faces", faces, "--scenes", scenes


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train("fit", *data, "--descriptor", "pixels", "--out", folder)
    return folder


def exported(run):
    path = run.with_suffix(".npz")
    train("export", run, path)
    return path


def test_a_pixel_model_from_nothing_finds_faces(run):
    detector = Detector(exported(run))
    assert len(detector.model.cascade.leaves) == 8
    assert len(detector.model.mixture.experts) == 2
    assert share_found(detector) > 0.8
    assert false_per_picture(detector) < 0.5


def test_a_learned_model_from_nothing_finds_faces(data, tmp_path):
    pytest.importorskip("torch")
    train("fit", *data, "--split", "k-means", "--out", tmp_path / "run")
    detector = Detector(exported(tmp_path / "run"))
    assert all(look.descriptor.layers for look in detector.model.looks)
    assert share_found(detector) > 0.8
    assert false_per_picture(detector) < 0.5


def _wider_radius(model):
    (look,) = model.looks
    first, *rest = look.committee
    first = replace(first, radius=first.radius * 1.3)
    return replace(model, looks=(replace(look, committee=(first, *rest)),))


def _flipped_signs(model):
    arbiter = replace(model.mixture.arbiter, coefficients=-model.mixture.arbiter.coefficients)
    return replace(model, mixture=replace(model.mixture, arbiter=arbiter))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (_wider_radius, "differ by .* in committee 1"),
        (_flipped_signs, "differ by .* in the mixture"),
        (lambda model: replace(model, aspect=9.0), "the device would refuse it"),
    ],
)
def test_export_refuses_a_model_that_is_not_what_was_fitted(run, tmp_path, spoil, message):
    fitted, path = Run(run).result("fitted"), tmp_path / "model.npz"
    path.write_bytes(b"the old model")
    with pytest.raises(TrainingError, match=message):
        export(replace(fitted, model=spoil(fitted.model)), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"the old model"]
