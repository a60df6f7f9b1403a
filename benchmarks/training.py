"""The figures of docs/training.md, through the `facecue-train` command. Linux only.

    python -m benchmarks.training {faces-alone,adapt,memory} DATA [--base MODEL]

DATA holds train/{faces,scenes}.json, eval/{fddb,wider,rooms,pets}.json and video/.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from facecue import Detector, Face
from facecue.capture.images import read_image
from facecue.cli.pictures import crop
from facecue_train.datasets.photos import Photo, Problems
from facecue_train.datasets.sources import read_sources

COMMAND = Path(sys.executable).with_name("facecue-train")
SITES = 4
CHEST = 200  # In the signer's clips, a box whose middle is lower than this is not on his face.


def train(*arguments: object) -> str:
    """Run the command, and say what it cost. Mapped files are cache, and are not counted."""
    start, peak = time.monotonic(), 0
    process = subprocess.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        held = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = max(peak, int(held[1]) if held else 0)
        time.sleep(0.05)
    if ended[1]:
        sys.exit(f"facecue-train {arguments[0]} failed")
    processor, clock = ended[2].ru_utime + ended[2].ru_stime, time.monotonic() - start
    return f"{processor:.0f} s of processor time, {clock:.0f} s on the clock, {peak >> 10} MB"


def exported(run: Path) -> Path:
    train("export", run, run.with_suffix(".npz"))
    return run.with_suffix(".npz")


def figures(model: object, labelled: Path, scratch: Path, *names: str) -> dict[str, float]:
    command = [
        COMMAND,
        "evaluate",
        str(model),
        labelled,
        "--json",
        "--out",
        scratch / "report.html",
    ]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return {
        name: found[name] for name in found if name.startswith(names) and found[name] is not None
    }


def save_crops(data: Path, crops: Path, count: int) -> None:
    """Some of the training faces, as `facecue detect --crops` would save them."""
    photos = read_sources([data / "train/faces.json"], Problems())
    total = sum(len(photo.boxes) for photo in photos)
    chosen = iter(np.random.default_rng(0).permutation(total))
    crops.mkdir()
    for photo in photos:
        pixels = read_image(photo.path)
        for x, y, width, height in photo.boxes.round().astype(int).tolist():
            if (number := next(chosen)) < count:
                cv2.imwrite(
                    str(crops / f"{number}.jpg"), crop(pixels, Face(x, y, width, height, 1))
                )


def faces_alone(data: Path, base: str, scratch: Path) -> None:
    save_crops(data, crops := scratch / "crops", 10_000)
    for kind in "learned", "pixels":
        run = scratch / kind
        print(
            kind, train("fit", "--faces", crops, "--base", base, "--descriptor", kind, "--out", run)
        )
        model = exported(run)
        for name in "fddb", "wider", "rooms", "pets":
            found = figures(model, data / f"eval/{name}.json", scratch, "recall", "threshold_")
            print(f"  {name}: {found}")


def filmed(photo: np.ndarray, count: int, seed: int) -> Iterator[np.ndarray]:
    """The photo as a fixed camera might see it: the mount sways, and the light changes."""
    rng, size = np.random.default_rng(seed), photo.shape[::-1]
    for _ in range(count):
        sway = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.normal(0, 1), 1)
        sway[:, 2] += rng.uniform(-5, 5, 2)
        light = cv2.resize(rng.uniform(0.7, 1.15, (3, 4)), size) * rng.uniform(0.4, 1.1)
        frame = cv2.warpAffine(photo, sway, size, borderMode=cv2.BORDER_REPLICATE) * light
        yield (frame + rng.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8)


def save_snapshots(folder: Path, false: list[tuple[np.ndarray, Face]]) -> None:
    folder.mkdir()
    for number in np.unique(np.linspace(0, len(false) - 1, 5).astype(int)):
        cv2.imwrite(str(folder / f"{number}.jpg"), crop(*false[number]))


def made_site(data: Path, detector: Detector, folder: Path) -> list[np.ndarray]:
    """Film the face-free training photos that fool the model most; return other frames."""
    mistakes = []
    for photo in read_sources([data / "train/scenes.json"], Problems()):
        if not len(photo.boxes) + len(photo.ignored) and photo.path.name.startswith(("pets", "ho")):
            pixels = cv2.resize(read_image(photo.path), (320, 240), interpolation=cv2.INTER_AREA)
            for view in pixels, pixels[:, ::-1]:
                mistakes += [(face.score, view) for face in detector.detect(view)[:1]]
    worst = [view for _, view in sorted(mistakes, key=lambda mistake: -mistake[0])[:SITES]]
    wall = np.vstack([np.hstack(worst[:2]), np.hstack(worst[2:])])
    frames = list(filmed(wall, 50, seed=0))
    save_snapshots(folder, [(frame, face) for frame in frames for face in detector.detect(frame)])
    clip = cv2.VideoWriter(
        str(folder / "empty.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (640, 480)
    )
    for frame in frames:
        clip.write(cv2.merge([frame] * 3))
    clip.release()
    return list(filmed(wall, 200, seed=1))


def on_chest(face: Face) -> bool:
    return face.y + face.height / 2 > CHEST


def shirt(data: Path, detector: Detector, folder: Path) -> list[np.ndarray]:
    """Snapshots of a skull on a T-shirt from one clip; return the frames of three others."""
    first, *others = (
        [pixels for _, pixels in Photo(data / f"video/signer-{word}.mkv").pictures()]
        for word in ("again", "help", "no", "yes")
    )
    if false := [(f, face) for f in first for face in detector.detect(f) if on_chest(face)]:
        save_snapshots(folder, false)
    return [frame for clip in others for frame in clip]


def adapt(data: Path, base: str, scratch: Path) -> None:
    def recalls(model: object) -> dict[str, dict[str, float]]:
        return {
            name: figures(model, data / f"eval/{name}.json", scratch, "threshold_recall")
            for name in ("fddb", "wider")
        }

    print("before:", recalls(base))
    for case, is_false in (made_site, bool), (shirt, on_chest):
        site, run = scratch / case.__name__, scratch / f"{case.__name__}-run"
        unseen = case(data, Detector(base), site)
        if not site.exists():
            print(f"{case.__name__}: the model makes no mistake to learn from")
            continue
        print(f"{case.__name__}:", train("adapt", site, "--base", base, "--out", run))
        for model in base, exported(run):
            found = [list(map(is_false, faces)) for faces in map(Detector(model).detect, unseen)]
            false, true = sum(map(any, found)), sum(not all(frame) for frame in found)
            print(f"  of {len(unseen)} frames, {false} have a false face and {true} the true one")
        print("  after:", recalls(model))


def memory(data: Path, base: str, scratch: Path) -> None:
    """The training data once, and then ten times over as hard links."""
    for copy in range(10):
        source, how = (scratch / "0", os.link) if copy else (data / "train", shutil.copyfile)
        shutil.copytree(source, scratch / str(copy), copy_function=how)
    for copies in 1, 10:
        options = []
        for part in "faces", "scenes":
            coco = json.loads((data / f"train/{part}.json").read_text())
            coco["images"] = [
                {**image, "id": f"{n}/{image['id']}", "file_name": f"{n}/{image['file_name']}"}
                for n in range(copies)
                for image in coco["images"]
            ]
            coco["annotations"] = [
                {**label, "image_id": f"{n}/{label['image_id']}"}
                for n in range(copies)
                for label in coco["annotations"]
            ]
            (scratch / f"{part}.json").write_text(json.dumps(coco))
            options += [f"--{part}", scratch / f"{part}.json"]
        run = scratch / f"run-{copies}"
        cost = train("fit", *options, "--base", base, "--out", run)
        disk = sum(file.stat().st_size for file in run.iterdir())
        print(f"{copies} x: {cost}, {disk / 1e9:.1f} GB on disk")


def main() -> None:
    parts = {"faces-alone": faces_alone, "adapt": adapt, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--base", default="default")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[args.part](args.data, args.base, Path(scratch))


if __name__ == "__main__":
    main()
