"""How squarely a face meets the camera, from its five landmarks."""

import math

from facecue.detect.face import Face

# The nose's tip stands about half an eye spacing in front of the eyes, so a head turned by
# 30 degrees shows it tan(30°) / 2 of that spacing to one side.
YAW_LIMIT = 0.29
# Seen level, the tip lies this share of the way from the eyes down to the mouth.
LEVEL_NOSE = 0.57
PITCH_LIMIT = 0.33
HYSTERESIS = 0.15


def turn(face: Face) -> float | None:
    """0 when square on, 1 at about 30 degrees of yaw or pitch, and more beyond. Roll is free."""
    if face.landmarks is None:
        return None
    left_eye, right_eye, nose, left_lip, right_lip = (complex(*p) for p in face.landmarks)
    if left_eye == right_eye:
        return math.inf
    # Dividing by the eye line turns and scales the face until that line is 1 + 0j.
    eyes, eye_line = (left_eye + right_eye) / 2, right_eye - left_eye
    nose, mouth = (nose - eyes) / eye_line, ((left_lip + right_lip) / 2 - eyes) / eye_line
    if mouth.imag <= 0:
        return math.inf
    yaw = nose.real - LEVEL_NOSE * mouth.real
    pitch = nose.imag / mouth.imag - LEVEL_NOSE
    return max(abs(yaw) / YAW_LIMIT, abs(pitch) / PITCH_LIMIT)


def is_facing(turn: float | None, before: bool | None) -> bool | None:
    """Whether a head with this `turn` faces the camera. Near the limit the answer stays put."""
    if turn is None:
        return None
    return turn <= {None: 1, True: 1 + HYSTERESIS, False: 1 - HYSTERESIS}[before]
