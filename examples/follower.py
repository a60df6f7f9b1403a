"""Steer a pan-tilt head toward one face, and stay with that face until it has gone.

    python examples/follower.py

It prints the angles. With gpiozero, set two `AngularServo`s' `angle` in `point`.
"""

import argparse

from facecue import watch

VIEW_DEGREES = 62, 49  # Across and down, for a Camera Module 2.
CORRECTION_PER_SECOND = 3.0  # Lower this if the head overshoots.


def point(pan: float, tilt: float) -> None:
    print(f"pan {pan:+.1f} tilt {tilt:+.1f}", flush=True)


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("source", nargs="?", default="picamera")
args = parser.parse_args()

target, angles, last_seconds = None, [0.0, 0.0], 0.0
# A moving camera changes the whole picture, so search all of every frame.
for event in watch(args.source, visits={"motion_gate": False}):
    if target is None and event.type != "end":
        target, last_seconds = event.id, event.duration_seconds
    if event.id != target:
        continue
    if event.type == "end":
        target, angles = None, [0.0, 0.0]
    else:
        # Scaling by the time between captures makes the speed independent of the frame rate.
        share = CORRECTION_PER_SECOND * min(event.duration_seconds - last_seconds, 0.2)
        last_seconds = event.duration_seconds
        for axis, fraction in enumerate(event.centre):
            error = (fraction - 0.5) * VIEW_DEGREES[axis]
            angles[axis] = min(max(angles[axis] + share * error, -90), 90)
    point(*angles)
