"""Tiny models, trained through every stage from nothing."""

import signal
from dataclasses import replace

import cv2
import numpy as np
import pytest

from facecue import Detector
from facecue_train import mining
from facecue_train.errors import TrainingError
from facecue_train.export import export
from facecue_train.run import Run
from tests.capture.clips import write_clip
from tests.train.pictures import (
    clutter,
    exported,
    false_per_picture,
    portrait,
    share_found,
    train,
    write_set,
)

pytestmark = pytest.mark.usefixtures("tiny_recipes")


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train("fit", *data, "--descriptor", "pixels", "--out", folder)
    return folder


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
    # These labels have no keypoints.
    assert detector.detect(portrait(np.random.default_rng(0))[0])[0].landmarks is None
    assert share_found(detector) > 0.8
    assert false_per_picture(detector) < 0.5


def test_too_few_scenes_are_refused(data, tmp_path):
    scenes = write_set(tmp_path / "scenes", 0, 9, 0)
    arguments = *data[:2], "--scenes", scenes, "--base", "default", "--out", tmp_path / "run"
    assert "at least 10 scenes" in train("fit", *arguments, status=1)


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


def test_export_does_not_replace_the_data(run, data):
    before = data[1].read_bytes()
    assert "must end in .npz" in train("export", run, data[1], status=2)
    assert data[1].read_bytes() == before


def refit(run, data, folder, *options, status=0):
    return train("fit", *data, "--base", exported(run), "--out", folder, *options, status=status)


@pytest.fixture(scope="module")
def on_one_thread(run, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    refit(run, data, folder, "--jobs", 1)
    return exported(folder).read_bytes()


def test_an_interrupted_run_resumes_to_the_same_model_on_any_number_of_threads(
    run, data, on_one_thread, tmp_path, monkeypatch
):
    def terminated(*args):
        signal.raise_signal(signal.SIGTERM)

    folder = tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr(mining, "each", terminated)  # While its file is open.
        assert "Aborted" in refit(run, data, folder, "--jobs", 3, status=1)
    finished = {path: path.stat().st_mtime_ns for path in folder.glob("*.*[8e]")}
    assert sorted(path.name for path in folder.iterdir()) == [
        "corpus.pickle",
        "faces.u8",
        "scenes.u8",
        "settings.json",
    ]
    assert "no finished run" in train("export", folder, tmp_path / "early.npz", status=1)
    assert "differs in its seed" in refit(run, data, folder, "--seed", 1, status=1)

    (folder / ".0123456789abcdef.partial").write_bytes(b"as a power cut leaves it")
    refit(run, data, folder, "--jobs", 11)
    assert not list(folder.glob(".*"))
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert exported(folder).read_bytes() == on_one_thread


def test_a_dask_cluster_gives_the_same_model(run, data, on_one_thread, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **local) as cluster:
        refit(run, data, tmp_path / "run", "--scheduler", cluster.scheduler_address)
        done = " ".join(cluster.scheduler.task_prefixes)
    assert all(job in done for job in ("false_tiles", "fit_member", "fit_svm", "trial")), done
    assert exported(tmp_path / "run").read_bytes() == on_one_thread


def test_face_free_photos_and_a_clip_serve_as_scenes(run, data, tmp_path):
    rng = np.random.default_rng(0)
    (plain := tmp_path / "plain").mkdir()
    cv2.imwrite(str(plain / "shelf.JPG"), clutter(rng))
    write_clip(plain / "yard.avi", [cv2.merge([clutter(rng)] * 3) for _ in range(30)])
    refit(run, (*data[:3], plain), tmp_path / "run")
    detector = Detector(exported(tmp_path / "run"))
    assert detector.model.record["scenes"] == 31
    assert share_found(detector) > 0.8
    assert false_per_picture(detector) < 0.5


def test_a_folder_that_holds_other_files_is_left_alone(data, tmp_path):
    (tmp_path / "settings.json").write_text('{"editor": "vi"}')
    assert "choose another folder" in train("fit", *data[:2], "--out", tmp_path, status=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"editor": "vi"}']
