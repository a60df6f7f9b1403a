"""The real detector, with default settings, on whole clips."""

import numpy as np
import pytest

from facecue import watch
from facecue.service.pipeline import warm_detector
from facecue.service.settings import DetectorSettings
from tests.capture.clips import photo
from tests.visits.stage import Script, of_type, watcher

SIGNERS = [f"signer-{word}.mkv" for word in ("again", "book", "help", "no", "thanks", "yes")]


def visits(clip, **settings):
    """Each visit's start and last sighting."""
    events = list(watch(clip, visits=settings))
    last_seen = {end.id: end.last_seen for end in of_type(events, "end")}
    return np.reshape([(e.time, last_seen[e.id]) for e in of_type(events, "start")], (-1, 2))


@pytest.mark.parametrize("name", SIGNERS)
def test_one_signer_is_one_prompt_visit(shared_data, name):
    ((start, _),) = visits(shared_data / "video" / name)
    assert start <= 0.5


def test_bottles_are_no_visit(shared_data):
    assert len(visits(shared_data / "video" / "no-face-bottles.mp4")) == 0


def test_occlusions_split_a_visit_once_at_most(shared_data):
    assert len(visits(shared_data / "video" / "desk-occlusions.webm")) in (1, 2)


def test_two_visits_are_timed_to_half_a_second(shared_data):
    assert visits(shared_data / "video" / "two-visits.mp4") == pytest.approx(
        np.array([(4, 9), (15, 20)]), abs=0.5
    )


@pytest.mark.parametrize(
    "name", [*SIGNERS, "two-visits.mp4", "no-face-bottles.mp4", "desk-occlusions.webm"]
)
def test_the_gate_gives_the_same_visits_as_a_full_search(shared_data, name):
    clip = shared_data / "video" / name
    assert visits(clip) == pytest.approx(visits(clip, motion_gate=False), abs=0.5)


@pytest.mark.parametrize(("gain", "noise", "count"), [(1 / 3, 4, 1), (0.1, 2, 1), (0, 2, 0)])
def test_a_dim_noisy_face_is_a_visit_and_black_is_none(gain, noise, count):
    random = np.random.default_rng(0)
    cup, person = photo("coffee"), photo("astronaut")

    def picture(clock):
        image = gain * (person if clock >= 1 else cup) + random.normal(0, noise, (480, 640, 1))
        return image.clip(0, 255).astype(np.uint8)

    watching = watcher(Script(picture, 3, fps=10), warm_detector(DetectorSettings()))
    assert [start.time <= 1.5 for start in of_type(watching, "start")] == [True] * count
    assert (watching.status().problem == "too dark") == (gain == 0)
