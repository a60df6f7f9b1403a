"""Searching many image files, on every core, with the results in order."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from facecue.capture.images import ImageError, read_image
from facecue.detect.detector import Detector
from facecue.detect.face import Face

_MAX_WORKERS = 8
_BYTES_A_WORKER = 400 * 2**20  # So that a small Pi decodes one large photo at a time.


@dataclass(frozen=True)
class Result:
    """One file's faces, and any pictures as JPEG bytes."""

    path: Path
    width: int
    height: int
    faces: list[Face]
    drawing: bytes | None = None
    crops: list[bytes] = field(default_factory=list)


def _faces_in(detector: Detector, path: Path) -> tuple[list[Face], int, int]:
    """The grey pixels are freed on return, before any colour ones are decoded."""
    grey = read_image(path)
    return detector.detect(grey), grey.shape[1], grey.shape[0]


def _search(detector: Detector, path: Path, draw: bool, crops: bool) -> Result | str:
    try:
        faces, width, height = _faces_in(detector, path)
        if not (draw or (crops and faces)):
            return Result(path, width, height, faces)
        # Only pictures need OpenCV, which is slow to load.
        from facecue.capture.jpeg import jpeg
        from facecue.cli import pictures

        colour = read_image(path, colour=True)
        cut = [jpeg(pictures.crop(colour, face)) for face in faces if crops]
        drawing = jpeg(pictures.annotate(colour, faces)) if draw else None
        return Result(path, width, height, faces, drawing, cut)
    except ImageError as error:
        return str(error)
    except (OSError, MemoryError) as error:
        return f"{path}: {error if isinstance(error, OSError) else 'there is not enough memory'}"


def search_files(
    detector: Detector, paths: Sequence[Path], draw: bool, crops: bool
) -> Iterator[Result | str]:
    """Yield each file's result, or the line that says why there is none."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    workers = max(1, min(os.cpu_count() or 1, _MAX_WORKERS, memory // _BYTES_A_WORKER))
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result | str]] = deque()
    try:
        for path in paths:
            pending.append(pool.submit(_search, detector, path, draw, crops))
            if len(pending) > 8 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
