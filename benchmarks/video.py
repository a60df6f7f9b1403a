"""The service on video clips: its visits, and its CPU time with and without the motion gate.

    python -m benchmarks.video CLIP... [--yunet yunet_s_dynamic.onnx]

Each entrant runs on one thread, whose CPU time is taken with decoding left out: the median of
several rounds in which they take turns. The peer, which needs onnxruntime, is YuNet-s on
every frame at half size.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path

from benchmarks.peers import yunet_maps
from facecue import Detector
from facecue.capture.frame import DecodedPixels, Frame
from facecue.capture.video import VideoFile
from facecue.service.pipeline import Watcher, warm_detector
from facecue.service.settings import load_settings
from facecue.visits.events import Event

Entrant = Callable[[VideoFile], list[Event]]


class TimedFile(VideoFile):
    """Counts its frames, and the CPU time spent decoding them."""

    frames = 0
    decoding_seconds = 0.0

    def read(self, timeout: float) -> Frame:
        began = time.thread_time()
        try:
            frame = super().read(timeout)
        finally:
            self.decoding_seconds += time.thread_time() - began
        self.frames += 1
        return frame

    def close(self) -> None:
        began = time.thread_time()
        super().close()
        self.decoding_seconds += time.thread_time() - began


def yunet(path: Path) -> Entrant:
    network = yunet_maps(path, 0.5)

    def run(video: VideoFile) -> list[Event]:
        """The peer is not charged for turning its outputs into boxes, nor for any tracking."""
        with suppress(EOFError):
            while True:
                pixels = video.read(0).pixels
                assert isinstance(pixels, DecodedPixels)
                network(pixels.image)
        return []

    return run


def service(detector: Detector, motion_gate: bool) -> Entrant:
    settings = load_settings(visits={"motion_gate": motion_gate})
    return lambda video: list(Watcher(settings, detector, video))


def measure(entrant: Entrant, clip: Path) -> tuple[float, int, list[Event]]:
    """CPU seconds, frames and events."""
    with closing(TimedFile(clip, load_settings().camera)) as video:
        began = time.thread_time()
        events = entrant(video)
        seconds = time.thread_time() - began - video.decoding_seconds
    return seconds, video.frames, events


def describe(events: list[Event]) -> str:
    """Each visit's start and last sighting, and the usual and longest waits for a fresh box."""
    visits, waits = [], []
    for start in (event for event in events if event.type == "start"):
        own = [event for event in events if event.id == start.id]
        visits.append(f"{start.time:.2f}-{own[-1].last_seen:.2f}")
        waits += [later.time - event.time for event, later in pairwise(own[:-1])]
    if not waits:
        return " ".join(visits) or "none"
    usual = statistics.median(waits)
    return f"{' '.join(visits)} (boxes every {usual:.3f} s, at worst {max(waits):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--yunet", type=Path, help="the peer's ONNX file, with a free input size")
    parser.add_argument("--model", default="default")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    detector = warm_detector(load_settings(detector={"model": args.model}).detector)
    entrants = {"gated": service(detector, True), "ungated": service(detector, False)}
    if args.yunet:
        entrants["yunet-0.5"] = yunet(args.yunet)
    for entrant in entrants.values():
        measure(entrant, min(args.clips, key=lambda clip: clip.stat().st_size))

    totals, all_frames = dict.fromkeys(entrants, 0.0), 0
    for clip in args.clips:
        rounds = [{n: measure(e, clip) for n, e in entrants.items()} for _ in range(args.rounds)]
        frames = rounds[0]["gated"][1]
        all_frames += frames
        print(f"{clip.name}, {frames} frames")
        for name in entrants:
            seconds = statistics.median(results[name][0] for results in rounds)
            totals[name] += seconds
            visits = describe(rounds[0][name][2]) if name.endswith("gated") else ""
            print(f"  {name:10}{1e6 * seconds / frames:6.0f} µs a frame  {visits}")
    print(f"All, {all_frames} frames")
    for name, seconds in totals.items():
        ratio = seconds / totals["gated"]
        print(f"  {name:10}{1e6 * seconds / all_frames:6.0f} µs a frame  {ratio:.1f}x")


if __name__ == "__main__":
    main()
