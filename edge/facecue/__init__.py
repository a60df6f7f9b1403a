"""A fast face detector for Raspberry Pi cameras.

The public names load on first use, so importing this package loads neither Numba nor OpenCV.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from facecue.capture.errors import CaptureError
    from facecue.detect.detector import Detector
    from facecue.detect.face import Face, Region
    from facecue.model.errors import ModelError
    from facecue.service.pipeline import watch
    from facecue.service.settings import SettingsError
    from facecue.visits.events import Event

__all__ = [
    "CaptureError",
    "Detector",
    "Event",
    "Face",
    "ModelError",
    "Region",
    "SettingsError",
    "watch",
]

_HOMES = {
    "CaptureError": "capture.errors",
    "Event": "visits.events",
    "SettingsError": "service.settings",
    "Detector": "detect.detector",
    "Face": "detect.face",
    "ModelError": "model.errors",
    "Region": "detect.face",
    "watch": "service.pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
