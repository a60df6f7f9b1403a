"""Time beside YuNet on other sizes and contents; threads, `classify` and the command line.

python -m benchmarks.sizes DATA
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks import peers
from facecue import Detector
from facecue.capture.images import read_image


def mosaic(frames: list[np.ndarray], width: int, height: int) -> np.ndarray:
    """VGA frames side by side, so that a large image is as busy as a small one."""
    across, down = -(-width // 640), -(-height // 480)
    rows = [
        np.hstack([frames[(y * across + x) % len(frames)] for x in range(across)])
        for y in range(down)
    ]
    return np.vstack(rows)[:height, :width].copy()


def cases(frames: list[np.ndarray]) -> Iterator[tuple[str, list[np.ndarray], int]]:
    rng, (y, x) = np.random.default_rng(0), np.indices((480, 640))
    face = cv2.resize(cv2.imread(str(peers.PHOTOS / "astronaut.jpg"))[30:220, 140:310], (96, 108))
    yield (
        "160x120",
        [cv2.resize(frame, (160, 120), interpolation=cv2.INTER_AREA) for frame in frames],
        40,
    )
    for min_size in 20, 40, 120:
        yield "640x480", frames, min_size
    yield "1920x1080", [mosaic(frames[n::6], 1920, 1080) for n in range(6)], 40
    yield "4000x3000", [mosaic(frames, 4000, 3000)], 40
    yield "200 faces, 1920x1080", [np.tile(face, (10, 20, 1))], 40
    yield "noise, 640x480", list(rng.integers(0, 256, (10, 480, 640, 3), np.uint8)), 40
    weaves = [
        128 + 60 * (np.sin(x / period) + np.sin(y / period)) for period in (0.5, 0.7, 1, 1.4, 2)
    ]
    yield "fine texture, 640x480", [np.dstack([weave] * 3).astype(np.uint8) for weave in weaves], 40


def command(*args: object, cache: str | None = None) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    with tempfile.NamedTemporaryFile("r") as report:
        timed = [
            "/usr/bin/time",
            "-f",
            "%e %U %S %M",
            "-o",
            report.name,
            sys.executable,
            "-m",
            "facecue",
        ]
        subprocess.run([*timed, *map(str, args)], env=environment, capture_output=True, check=True)
        wall, user, system, kilobytes = map(float, report.read().split())
    return wall, user + system, kilobytes / 1024


def command_line(frames: list[np.ndarray]) -> None:
    photo = peers.PHOTOS / "astronaut.jpg"
    with tempfile.TemporaryDirectory() as folder:
        wall, _, megabytes = command("detect", photo, cache=folder)
        print(f"first detect, compiling: {wall:.1f} s, {megabytes:.0f} MB")
        print(f"warm: {min(command('detect', photo, cache=folder) for _ in range(5))[0]:.2f} s")
    print(f"--help: {min(command('--help') for _ in range(5))[0]:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{n}.jpg") for n in range(1000)]
        for n, path in enumerate(paths):
            size = (
                (4000, 3000)
                if n % 50 == 0
                else ((320, 240), (640, 480), (1280, 960), (1920, 1440))[n % 4]
            )
            cv2.imwrite(str(path), mosaic(frames[n % len(frames) :] + frames, *size))
        command("detect", photo)
        wall, cpu, _ = command("detect", folder)
        start = time.process_time()
        for path in paths:
            read_image(path)
        decoding = time.process_time() - start
        print(f"1,000 photos: {wall:.1f} s, {cpu / wall:.1f} cores, {decoding / cpu:.0%} decoding")


def main(data: Path) -> None:
    frames = peers.busy_frames(data, 60)
    print("| Image | `min_size` | facecue, ms | YuNet, ms | Ratio |\n|---|---|---|---|---|")
    for name, images, min_size in cases(frames):
        # YuNet is shrunk as far as still shows it the same smallest face.
        entrants = {
            "ours": peers.facecue(min_size=min_size),
            "theirs": peers.yunet(data / peers.YUNET, 20 / min_size),
        }
        ours, theirs = peers.race(entrants, images, 5).values()
        print(f"| {name} | {min_size} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} |")

    images = [mosaic(frames[n::6], 1920, 1080) for n in range(6)]
    one, two = Detector(), Detector(threads=2)
    assert all(one.detect(image) == two.detect(image) for image in images)
    times = peers.race({"one": one.detect, "two": two.detect}, images * 5)
    start = time.process_time()
    time.sleep(1)
    idle = time.process_time() - start
    print(f"threads=2: {times['one'] / times['two']:.2f} times faster; {idle:.1%} of a core idling")

    patch = read_image(peers.PHOTOS / "astronaut.jpg")[40:200:4, 145:305:4]
    for count in 1, 1000:
        milliseconds = peers.race({"": one.classify}, [np.stack([patch] * count)] * 5)[""]
        print(f"classify, {count} at once: {1000 * milliseconds / count:.0f} us a pattern")
    command_line(frames)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
