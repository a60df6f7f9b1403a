"""aarch64 instructions a frame and a pattern. Fails if they pass their budgets.

benchmarks/arm/emulate bookworm cortex-a72 -m benchmarks.arm.cost DATA
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from benchmarks import peers
from benchmarks.arm.counter import instructions
from facecue import Detector
from facecue.service.bench.paths import forced_paths

FRAME_BUDGET, PATTERN_BUDGET = 17_800_000, 495_000


def worst_pattern(count: int) -> float:
    """Of `count` in one `classify` call, when every member is summed and the mixture runs."""
    detector = Detector(forced_paths(Detector().model)["through_the_mixture"])
    patch = cv2.imread(str(peers.PHOTOS / "astronaut.jpg"), cv2.IMREAD_GRAYSCALE)[40:200, 145:305]
    patches = cv2.resize(patch, (48, 48), interpolation=cv2.INTER_AREA)[None].repeat(count, 0)
    assert np.all(detector.classify(patches) > 0)
    return instructions(lambda: detector.classify(patches)) / count


def main(data: Path) -> None:
    frames = peers.busy_frames(data, 10)

    def per_frame(find: peers.Finder) -> float:
        return instructions(lambda: [find(frame) for frame in frames]) / len(frames)

    ours, theirs = per_frame(peers.facecue()), per_frame(peers.yunet(data / peers.YUNET, 0.5))
    pattern, batched = worst_pattern(1), worst_pattern(10)
    print(f"a frame: {ours / 1e6:.1f} M; YuNet at 0.5: {theirs / 1e6:.1f} M")
    print(f"a pattern, at worst: {pattern / 1e3:.0f} k alone, {batched / 1e3:.0f} k among ten")
    if ours > FRAME_BUDGET or pattern > PATTERN_BUDGET:
        sys.exit(f"The budgets are {FRAME_BUDGET:,} a frame and {PATTERN_BUDGET:,} a pattern.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
