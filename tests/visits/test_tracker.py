import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from facecue.visits.settings import VisitSettings
from facecue.visits.tracker import Tracker
from tests.visits.stage import face, frame, of_type, room


def follow(faces_at, seconds, fps=10, wall_offset=lambda clock: 0, **settings):
    tracker = Tracker(VisitSettings(**settings), threshold=0.5)
    events = []
    for clock in (n / fps for n in range(round(seconds * fps))):
        events += tracker.update(frame(clock, wall_offset=wall_offset(clock)), faces_at(clock))
    return events + tracker.end_all("stopped")


@pytest.mark.parametrize("fps", [1, 5, 10, 30, 60])
def test_times_are_in_seconds_at_any_frame_rate(fps):
    events = follow(lambda t: [face()] * (1 <= t < 4), 9, fps)
    (start,), (end,) = of_type(events, "start"), of_type(events, "end")
    assert (events[0], events[-1]) == (start, end)
    assert {event.id for event in events} == {start.id}
    assert 1.12 - 1e-6 <= start.time <= 1.12 + 1 / fps
    assert (end.first_seen, end.last_seen) == pytest.approx((1, 4 - 1 / fps))
    assert end.time == pytest.approx(end.last_seen + 3)
    assert (start.count, end.count, end.reason) == (1, 0, "left")


def test_one_false_frame_and_two_missed_frames_make_one_visit():
    def faces_at(t):
        return [face(500, 300)] * (t == 0.5) + [face()] * (t >= 1 and t not in (2.0, 2.1))

    (start,) = of_type(follow(faces_at, 5), "start")
    assert start.face.x == 200


def test_a_flickering_false_face_never_starts_a_visit():
    assert follow(lambda t: [face()] * (round(10 * t) % 2), 20) == []


@pytest.mark.parametrize(("gap", "visits"), [(2.8, 1), (3.2, 2)])
def test_a_gap_longer_than_the_hold_splits_a_visit(gap, visits):
    events = follow(lambda t: [face()] * (not 2 <= t < 2 + gap), 8)
    assert len({event.id for event in events}) == len(of_type(events, "end")) == visits


def test_a_still_face_has_a_still_box():
    noise = np.random.default_rng(1)
    events = follow(lambda t: [face(*noise.normal((200, 150, 80), 1.5))], 60)
    boxes = [(e.face.x, e.face.y, e.face.width) for e in events if e.time > 3]
    assert len(boxes) > 500
    assert sum(one != other for one, other in pairwise(boxes)) <= 2


def test_the_box_keeps_up_with_a_moving_face():
    events = follow(lambda t: [face(20 + 200 * t)], 2.5)
    assert max(abs(event.face.x - (20 + 200 * event.time)) for event in events) < 8


def test_a_second_face_takes_no_one_elses_id_even_while_the_first_is_hidden():
    events = follow(lambda t: [face(100)] * (not 1 <= t < 3) + [face(400)] * (t >= 2), 5)
    assert len({(event.id, event.face.x) for event in events}) == 2
    assert [event.count for event in events if event.type != "update"] == [1, 2, 1, 0]


def test_faces_that_cross_keep_their_ids():
    def faces_at(t):
        near, far = face(50 + 150 * t, 150), face(500 - 150 * t, 170)
        return [near] if abs(near.x - far.x) < 50 else [far, near]

    events = follow(faces_at, 3)
    assert len({(event.id, event.face.y) for event in events}) == 2


def test_two_boxes_on_one_face_make_one_visit():
    assert len(of_type(follow(lambda t: [face(), face(215, 160, 50, 0.7)], 2), "start")) == 1


@pytest.mark.parametrize(("x", "score", "visits"), [(170, 0.9, 1), (170, 0.995, 2), (400, 0.9, 2)])
def test_a_doubtful_face_on_someones_chest_is_taken_for_a_print(x, score, visits):
    events = follow(lambda t: [face(200, 50)] * (not 1 < t < 2) + [face(x, 220, 140, score)], 3)
    assert len(of_type(events, "start")) == visits


def test_weak_faces_continue_a_visit_for_a_while_but_start_none():
    assert follow(lambda t: [face(score=0.3)], 5) == []
    events = follow(lambda t: [face(score=0.9 if t < 1 else 0.3)], 60)
    (end,) = of_type(events, "end")
    assert end.reason == "left"
    assert end.last_seen == pytest.approx(30.9, abs=0.11)


def test_a_portrait_makes_one_visit_and_an_ignore_zone_silences_it():
    noise = np.random.default_rng(2)

    def portrait(t):
        return [face(500, 50, score=noise.uniform(0.3, 0.8))] * (noise.random() < 0.8)

    assert len(of_type(follow(portrait, 300), "start")) == 1
    events = follow(lambda t: [*portrait(t), face()], 20, ignore_zones=((0.75, 0, 0.25, 0.4),))
    assert {event.face.x for event in events} == {200}


@pytest.mark.parametrize("jump", [7200, -7200])
def test_a_wall_clock_jump_leaves_durations_right_and_ids_unique(jump):
    events = follow(lambda t: [face()] * (t % 10 < 5), 20, wall_offset=lambda t: jump * (t > 2))
    ends = of_type(events, "end")
    assert [end.duration_seconds for end in ends] == pytest.approx([4.9, 4.9])
    assert ends[0].first_seen == pytest.approx(jump)
    restarted = follow(lambda t: [face()], 1)
    assert len({event.id for event in ends + restarted}) == 3


def test_updates_are_capped():
    times = [event.time for event in follow(lambda t: [face()], 10, 30, update_seconds=2)[:-1]]
    assert np.diff(times) == pytest.approx([2] * 4)


def test_facing_follows_the_nose_without_flicker():
    def nose(t):
        return 0.6 if 1 <= t < 2 else 0.29 + 0.02 * (-1) ** round(10 * t) if t >= 3 else 0

    facing = [event.facing for event in follow(lambda t: [face(nose=nose(t))], 6)]
    assert [facing[0]] + [b for a, b in pairwise(facing) if a != b] == [True, False, True]


def test_the_json_form_without_landmarks():
    start = follow(lambda t: [replace(face(280, 80), landmarks=None)], 1)[0]
    assert json.loads(json.dumps(start.as_dict())) == {
        "type": "start",
        "id": start.id,
        "time": 0.2,
        "face": {"x": 280, "y": 80, "width": 80, "height": 80, "score": 0.9, "landmarks": None},
        "centre": [0.5, 0.25],
        "facing": None,
        "image_width": 640,
        "image_height": 480,
        "first_seen": 0,
        "last_seen": 0.2,
        "duration_seconds": 0.2,
        "count": 1,
        "new_shot": True,
        "reason": None,
    }


def test_a_change_of_picture_size_ends_visits_in_the_old_size():
    tracker = Tracker(VisitSettings(confirm_seconds=0), 0.5)
    tracker.update(frame(0), [face(500, 380)])
    (end,) = tracker.update(frame(0.1, room()[:240, :320]), [])
    assert (end.type, end.image_width, end.face.x) == ("end", 640, 500)


@pytest.mark.parametrize("seed", range(5))
def test_any_detections_give_well_formed_visits(seed):
    random = np.random.default_rng(seed)

    def faces_at(t):
        sizes = random.integers(20, 200, random.integers(0, 5))
        corners = ([random.choice([0, side - s, 100]) for side in (640, 480)] for s in sizes)
        return [face(*c, s, random.random()) for c, s in zip(corners, sizes, strict=True)]

    events = follow(faces_at, 30, confirm_seconds=0.1 * (seed % 2), hold_seconds=0.3 * seed)
    open_ids, ended = set(), set()
    for event in events:
        assert (event.id in open_ids) == (event.type != "start")
        assert event.id not in ended
        open_ids.add(event.id)
        if event.type == "end":
            open_ids.remove(event.id)
            ended.add(event.id)
        box = event.face
        assert 0 <= box.x < box.x + box.width <= 640
        assert 0 <= box.y < box.y + box.height <= 480
        assert event.shot.image.size
        assert event.count == len(open_ids)
    assert ended
    assert not open_ids
