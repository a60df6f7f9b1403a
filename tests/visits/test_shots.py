import cmath
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from facecue.visits.pose import turn
from facecue.visits.settings import VisitSettings
from facecue.visits.shots import better_shot
from facecue.visits.tracker import Tracker
from tests.visits.stage import face, frame, of_type, room

PHOTOS = Path(__file__).parents[2] / "examples/photos"
HEAD = cv2.imread(str(PHOTOS / "astronaut.jpg"))[70:175, 172:277]


def portrait(clock, x, size, blur=0, nose=0.0, gain=1.0):
    """A frame with a real face in it, and its detection."""
    image = room().copy()
    head = cv2.resize(HEAD, (size, size), interpolation=cv2.INTER_AREA)
    if blur:
        head = cv2.GaussianBlur(head, (0, 0), blur)
    shown = min(size, 640 - x)
    image[100 : 100 + size, x : x + size] = head[:, :shown]
    found = replace(face(x, 100, size, nose=nose), width=shown)
    return frame(clock, (image * gain).astype(np.uint8)), found


def quality(*arguments, **options):
    picture, found = portrait(0, *arguments, **options)
    return better_shot(picture, found, turn(found), None, 0.4).quality


@pytest.mark.parametrize(
    "worse", [{"size": 70}, {"blur": 3}, {"nose": 0.3}, {"x": 550}], ids=lambda w: next(iter(w))
)
def test_each_fault_clearly_lowers_the_quality(worse):
    good = {"x": 300, "size": 100}
    assert quality(**good | worse) < 0.8 * quality(**good)


def test_dim_light_is_not_taken_for_blur():
    assert quality(300, 100, gain=0.3) == pytest.approx(quality(300, 100), rel=0.05)


def visit(portraits):
    tracker = Tracker(VisitSettings(), 0.5)
    events = [event for picture, found in portraits for event in tracker.update(picture, [found])]
    return events + tracker.end_all("stopped")


def test_the_large_sharp_face_beats_the_small_one_and_the_blurred_cut_one():
    stages = [(450, 70, 0)] * 15 + [(440, 110, 0)] * 15 + [(510, 160, 5)] * 15
    events = visit(portrait(n / 10, *stage) for n, stage in enumerate(stages))
    published = [event for event in events if event.new_shot]
    assert [(event.type, event.shot.time) for event in published] == [("start", 0), ("update", 1.5)]
    assert events[-1].shot is published[-1].shot
    assert np.array_equal(events[-1].shot.image, portrait(0, 440, 110)[0].crop((396, 56, 198, 198)))


def test_a_minute_with_glances_away_is_one_visit_with_one_picture():
    straight, aside = portrait(0, 300, 100), portrait(0, 300, 100, nose=0.5)
    looks = ((n, aside if n % 50 > 30 else straight) for n in range(600) if n % 100 < 80)
    events = visit((replace(picture, clock=n / 10), found) for n, (picture, found) in looks)
    assert len(of_type(events, "start")) == sum(event.new_shot for event in events) == 1


def test_a_fast_approach_publishes_once_a_second_and_the_best_at_the_end():
    events = visit(portrait(n / 10, 300, round(40 * 1.1**n)) for n in range(19))
    published = [event for event in events if event.new_shot]
    assert [event.type for event in published] == ["start", "update", "end"]
    assert published[-1].shot.time > published[-2].time


@pytest.mark.parametrize("x", [0, 280, 560])
@pytest.mark.parametrize("y", [0, 200, 400])
def test_padded_crops_stop_at_the_edges(x, y):
    shot = better_shot(frame(0), face(x, y), 0, None, padding=0.5)
    assert np.array_equal(shot.image, room()[max(y - 40, 0) : y + 120, max(x - 40, 0) : x + 120])


def test_roll_is_not_a_turn_and_collapsed_landmarks_are():
    level = face(nose=0.1)
    rolled = (complex(*point) * cmath.rect(2, 0.5) for point in level.landmarks)
    rolled = replace(level, landmarks=tuple((point.real, point.imag) for point in rolled))
    assert turn(rolled) == pytest.approx(turn(level))
    assert turn(replace(level, landmarks=((5, 5),) * 5)) > 1
