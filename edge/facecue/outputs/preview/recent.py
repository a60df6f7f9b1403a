"""The last few visits, with a thumbnail of each. They are kept in memory only."""

import time
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from facecue.visits.events import Event

KEPT_VISITS = 12
THUMBNAIL_PIXELS = 192


@dataclass(frozen=True, slots=True)
class _Visit:
    started: float  # On the monotonic clock.
    duration_seconds: float | None  # None while it lasts.
    thumbnail: np.ndarray | None
    shots: int


class RecentVisits:
    """One thread adds while another reads, so the table is replaced and never changed."""

    def __init__(self) -> None:
        self._visits: dict[str, _Visit] = {}

    def add(self, event: Event) -> None:
        known = self._visits.get(event.id) or _Visit(time.monotonic(), None, None, 0)
        visit = _Visit(
            known.started,
            event.duration_seconds if event.type == "end" else None,
            _shrink(event.shot.image) if event.shot else None,
            known.shots + event.new_shot,
        )
        visits = self._visits | {event.id: visit}
        ended = [key for key, other in visits.items() if other.duration_seconds is not None]
        for key in ended[: max(0, len(visits) - KEPT_VISITS)]:
            del visits[key]
        self._visits = visits

    def thumbnail(self, visit_id: str) -> np.ndarray | None:
        visit = self._visits.get(visit_id)
        return visit.thumbnail if visit else None

    def as_list(self) -> list[dict[str, Any]]:
        """Newest first."""
        return [
            {
                "id": visit_id,
                "seconds_ago": round(time.monotonic() - visit.started, 1),
                "duration_seconds": visit.duration_seconds,
                "shots": visit.shots,
            }
            for visit_id, visit in reversed(self._visits.items())
        ]


def _shrink(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    scale = min(1, THUMBNAIL_PIXELS / max(height, width))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
