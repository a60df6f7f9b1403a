import cv2
import numpy as np
import pytest

from facecue.visits.gate import Gate
from facecue.visits.motion import Motion
from facecue.visits.settings import VisitSettings
from tests.visits.stage import (
    Script,
    SquareDetector,
    face,
    frame,
    holds,
    of_type,
    room,
    scene,
    watcher,
)

VGA = 640 * 480
STORIES = {
    "appears and stays": lambda t: scene((300, 200, 60)) if 1.03 < t < 3 else room(),
    "runs across": lambda t: scene((-80 + 500 * (t - 1), 200, 80)),
    "darts about": lambda t: scene((300 + 150 * np.sin(3 * t), 200 + 50 * np.cos(5 * t), 80)),
    "comes close": lambda t: scene((200, 50, round(40 + 50 * t))),
    "is joined": lambda t: scene((50, 50, 80), *[(450, 300, 50)] * (t > 2.5)),
    "returns": lambda t: scene((300, 200, 80)) if t < 1 or t > 4.5 else room(),
}


@pytest.mark.parametrize("story", STORIES)
def test_the_gate_gives_the_visits_of_a_full_search_for_a_fraction_of_the_work(story):
    ends, searched = [], []
    for gated in (True, False):
        detector = SquareDetector()
        events = list(watcher(Script(STORIES[story], 6, 20), detector, motion_gate=gated))
        ends.append([[end.first_seen, end.last_seen] for end in of_type(events, "end")])
        searched.append(detector.searched)
    assert len(ends[0]) == len(ends[1]) > 0
    assert np.abs(np.subtract(*ends)).max() <= 0.21
    assert searched[0] < searched[1] / 4


@pytest.mark.parametrize("fps", [10, 15, 25, 30, 60])
def test_visits_start_within_half_a_second_and_boxes_are_a_tenth_old_at_most(fps):
    present = scene((300, 200, 60))
    for arrival in (1.01, 1.08, 1.15):
        script = Script(lambda t, at=arrival: present if t >= at else room(), 3, fps)
        times = [event.time for event in watcher(script)]
        assert times[0] - arrival <= 0.5
        assert np.diff(times).max() <= 0.1 + 1e-6


@pytest.mark.parametrize(("gain", "noise"), [(1, 0), (1, 8), (0.3, 4), (0.1, 2)])
def test_noise_is_not_searched_and_a_new_face_is_in_any_light(gain, noise):
    random, motion = np.random.default_rng(0), Motion(40)

    def regions(image):
        grey = gain * image[..., 0] + random.normal(0, noise, image.shape[:2])
        return motion.regions(grey.clip(0, 255).astype(np.uint8))

    regions(room())
    assert sum(r.width * r.height for _ in range(8) for r in regions(room())) < VGA / 10
    (region,) = regions(scene((200, 150, 40)))
    assert holds(region, face(200, 150, 40))
    assert region.width * region.height < VGA / 20
    assert not motion.too_dark


def test_a_change_of_the_whole_picture_is_searched_whole():
    motion = Motion(40)
    motion.regions(room()[..., 0])
    (region,) = motion.regions(room()[..., 0] + 60)
    assert region.width * region.height == VGA


def test_the_sweep_finds_a_face_that_came_with_no_visible_change():
    class LateDetector:
        def detect(self, image, regions):
            return [face()] * (script.clock > 2.5 and any(holds(r, face()) for r in regions))

    script = Script(lambda t: room(), 8)
    assert next(watcher(script, LateDetector())).first_seen == pytest.approx(3, abs=0.2)


def test_most_frames_of_an_unchanged_scene_are_never_even_converted():
    gate, frames = Gate(VisitSettings(), 40), [frame(n / 30) for n in range(300)]
    plans = [gate.plan(each, []) for each in frames]
    assert sum("grey" in vars(each) for each in frames) == 50
    assert sum(bool(plan and plan.regions) for plan in plans) == 4


def test_a_motionless_face_is_reported_without_a_search_until_it_moves():
    detector, still, moved = SquareDetector(), scene((300, 200, 60)), scene((306, 200, 60))
    watching = watcher(Script(lambda t: still if t < 1.45 else moved, 2), detector)
    next(watching)
    searched = detector.searched
    assert next(event for event in watching if event.time > 1.3).face.x == 300
    assert detector.searched == searched
    assert list(watching)[-1].face.x == pytest.approx(306, abs=3)


@pytest.mark.parametrize("fps", [10, 15, 25, 30, 60])
def test_a_second_visit_starts_within_half_a_second_too(fps):
    one, two = scene((50, 50, 80)), scene((50, 50, 80), (400, 300, 45))
    for arrival in np.arange(0.51, 0.9, 0.05):
        events = watcher(Script(lambda t, at=arrival: two if t >= at else one, 1.6, fps))
        assert of_type(events, "start")[1].time - arrival <= 0.5


@pytest.mark.parametrize("gated", [True, False])
def test_the_rate_cap_holds(gated):
    present = scene((300, 200, 60))
    events = list(watcher(Script(lambda t: present, 10), max_fps=2, motion_gate=gated))
    assert np.diff([event.time for event in events]) == pytest.approx([0.5] * 18 + [0])


@pytest.mark.parametrize("size", [(1, 1), (7, 3), (640, 2), (33, 47), (333, 250)])
def test_pictures_of_any_size_are_compared(size):
    motion, grey = Motion(40), cv2.resize(room()[..., 0], size)
    motion.regions(grey)
    assert motion.regions(grey) == []
    assert [(r.width, r.height) for r in motion.regions(grey + 100)] == [size] * (size[0] > 7)
