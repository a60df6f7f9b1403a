"""The latency of one pattern, and of one frame, as a report that can be sent in."""

import os
import platform
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np

from facecue.detect.detector import Detector
from facecue.service.bench.board import Board, read_board
from facecue.service.bench.paths import forced_paths

BUDGET_MS = 1.5
PATTERN_RUNS, FRAME_RUNS, WARM_UP_RUNS = 2000, 300, 10

# 640x480, joined from two of the sample photos: NASA's Eileen Collins and Rachel Michetti's cup.
FRAME = Path(__file__).with_name("frame.jpg")
FACE = np.s_[45:175, 145:275]


@dataclass(frozen=True)
class Timing:
    p50_ms: float
    p99_ms: float
    runs: int


@dataclass(frozen=True)
class Report:
    """One run of the benchmark.

    Attributes:
        passed: Whether every pattern's p99 is within `budget_ms`.
        board: As it was when the run ended.
        load: The load average before the run. Other work shows up in p99.
    """

    passed: bool
    budget_ms: float
    model: str
    threads: int
    patterns: dict[str, Timing]
    frame: Timing
    faces_in_frame: int
    board: Board
    load: float
    versions: dict[str, str]


def measure(model: str = "default", threads: int = 1) -> Report:
    """Time `Detector.classify` on one patch, and a full search of one frame.

    Raises:
        ModelError: If the model cannot be used.
    """
    load = os.getloadavg()[0]
    detector = Detector(model, threads=threads)
    frame = cv2.imread(str(FRAME), cv2.IMREAD_GRAYSCALE)
    side = detector.model.looks[-1].descriptor.side
    patch = cv2.resize(frame[FACE], (side, side), interpolation=cv2.INTER_AREA)[None]
    patterns = {
        name: time_calls(partial(Detector(forced).classify, patch), PATTERN_RUNS)
        for name, forced in forced_paths(detector.model).items()
    }
    return Report(
        passed=all(timing.p99_ms <= BUDGET_MS for timing in patterns.values()),
        budget_ms=BUDGET_MS,
        model=Path(model).name,
        threads=threads,
        patterns=patterns,
        frame=time_calls(partial(detector.detect, frame), FRAME_RUNS),
        faces_in_frame=len(detector.detect(frame)),
        board=read_board(),
        load=round(load, 2),
        versions={name: version(name) for name in ("facecue", "numba", "numpy")}
        | {"opencv": cv2.__version__, "python": platform.python_version()},
    )


def time_calls(
    call: Callable[[], object], runs: int, clock: Callable[[], float] = time.perf_counter
) -> Timing:
    """Time each call alone. The first few, which compile and fill caches, do not count."""
    seconds = []
    for _ in range(WARM_UP_RUNS + runs):
        start = clock()
        call()
        seconds.append(clock() - start)
    p50, p99 = 1000 * np.percentile(seconds[WARM_UP_RUNS:], [50, 99])
    return Timing(round(float(p50), 4), round(float(p99), 4), runs)
