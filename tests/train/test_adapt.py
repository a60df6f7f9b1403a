"""Adapting to a site. A portrait on its wall is a look-alike that every model falls for."""

import cv2
import numpy as np
import pytest

from facecue import Detector
from facecue_train.vetoes import fit_vetoes
from tests.capture.clips import write_clip
from tests.train.pictures import exported, sample, train


def frames(count, seed):
    """A fixed camera's view of the wall, in changing light."""
    rng, wall = np.random.default_rng(seed), cv2.resize(sample("coffee"), (320, 240))
    wall[30:150, 180:282] = cv2.resize(sample("hopper"), (102, 120), interpolation=cv2.INTER_AREA)
    wall = cv2.resize(wall, (480, 360))
    for _ in range(count):
        moved = np.roll(wall, rng.integers(-3, 4, 2), (0, 1))
        lit = moved * rng.uniform(0.5, 1.1) + rng.normal(0, 2, wall.shape)
        yield cv2.merge([lit.clip(0, 255).astype(np.uint8)] * 3)


@pytest.mark.parametrize("given", ["clip", "snapshot"])
def test_the_look_alike_goes_and_other_faces_score_as_before(given, detector, astronaut, tmp_path):
    if given == "clip":
        site = write_clip(tmp_path / "empty.avi", list(frames(2, 0)))
    else:
        cv2.imwrite(str(site := tmp_path / "false.jpg"), next(frames(1, 0))[55:165, 300:400])
    train("adapt", site, "--out", tmp_path / "run")
    adapted = Detector(path := exported(tmp_path / "run"))
    assert all(detector.detect(frame) for frame in frames(20, 1))
    assert sum(bool(adapted.detect(frame)) for frame in frames(20, 1)) <= 1
    # A veto on a real portrait catches a few views of other people too.
    views = [
        cv2.resize(astronaut[:240, 100:350], None, fx=s, fy=s) for s in np.linspace(0.5, 1.5, 20)
    ]
    scores = [
        [max([0, *(f.score for f in d.detect(v))]) for v in views] for d in (detector, adapted)
    ]
    assert min(scores[0]) > 0.5
    assert np.isclose(*scores, atol=1e-4).mean() > 0.5
    assert cv2.imread(str(tmp_path / "run/look-alikes.jpg")).std() > 10
    again = train("adapt", site, "--base", path, "--out", tmp_path / "again", status=1)
    assert "all the clips and snapshots at once" in again


def test_too_many_files_are_refused(tmp_path):
    for number in range(2001):
        (tmp_path / f"{number}.jpg").touch()
    assert "up to 2000 files" in train("adapt", tmp_path, "--out", tmp_path / "run", status=1)


def test_a_site_with_no_mistakes_gives_no_model(tmp_path):
    cv2.imwrite(str(tmp_path / "wall.png"), np.full((120, 160), 90, np.uint8))
    output = train("adapt", tmp_path / "wall.png", "--out", tmp_path / "run", status=1)
    assert "nothing to adapt to" in output


def test_vetoes_cover_new_views_and_spare_even_faces_that_lie_far_out():
    rng, spreads = np.random.default_rng(0), np.geomspace(1, 3, 128)
    faces = 7 + rng.standard_normal((5000, 128)) * rng.lognormal(0, 0.6, (5000, 1)) * spreads
    moments = np.vstack([faces.mean(axis=0), np.cov(faces.T)])
    false = 7 + (rng.standard_normal((3, 1, 128)) + rng.standard_normal((3, 200, 128))) * spreads
    vetoes = fit_vetoes(false[:, :100].reshape(-1, 128), np.ones(300), moments, 0)
    assert all(vetoes.firing(unseen).any(axis=1).mean() > 0.98 for unseen in false[:, 100:])
    assert vetoes.firing(faces).any(axis=1).mean() < 0.01
