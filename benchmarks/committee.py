"""What each committee rejects and passes, and what its early exits save.

python -m benchmarks.committee DATA
"""

import math
import sys
from pathlib import Path

import numpy as np

from benchmarks import peers
from facecue.capture.images import read_image
from facecue.detect.candidates import Proposer
from facecue.detect.look import Looker
from facecue.detect.pyramid import Pyramid
from facecue.detect.rbf import Machines
from facecue.detect.windows import image_tiles
from facecue.model.file import load_model
from facecue.model.parts import Model
from facecue_train.boxes import overlaps, to_squares
from facecue_train.datasets.photos import Problems
from facecue_train.datasets.sources import read_sources


def patterns_at(model: Model, look: int, labels: Path) -> tuple[np.ndarray, np.ndarray]:
    """What reaches a look: the best candidate for each face of 40 px or more, and the false."""
    proposer, looker = (
        Proposer(model.cascade, model.min_evidence, model.looks[:look]),
        Looker(model.looks[look]),
    )
    true, false = [], []
    for photo in read_sources([labels], Problems()):
        image, faces = read_image(photo.path), to_squares(photo.boxes)
        pyramid = Pyramid.of(image)
        candidates = proposer.propose(pyramid, image_tiles(*image.shape[::-1], 40.0, math.inf))
        patterns = looker.patterns(looker.crops(pyramid, candidates))
        on_anything = overlaps(candidates, np.concatenate([faces, to_squares(photo.ignored)]))
        false.append(patterns[on_anything.max(axis=1, initial=0) < 0.15])
        for overlap in overlaps(faces[faces[:, 2] >= 40], candidates):
            if overlap.max(initial=0) >= 0.5:
                true.append(patterns[overlap.argmax()])
    return np.array(true), np.concatenate(false)


def main(data: Path) -> None:
    """Each time is given with the early exits, and then without."""
    model = load_model("default")
    print("| Look | Set | True passed | False rejected | ns if true | ns if false |")
    print("|---|---|---|---|---|---|")
    for number, look in enumerate(model.looks):
        committee, machines = Looker(look).committee, Machines(look.committee)
        for name in "fddb", "wider":
            true, false = patterns_at(model, number, data / f"eval/{name}.json")
            cells = [number + 1, name, f"{committee.accepts(true).mean():.1%} of {len(true)}"]
            cells.append(f"{1 - committee.accepts(false).mean():.1%} of {len(false)}")
            for patterns in true, false:
                times = peers.race(
                    {"early": committee.votes, "all": machines.sums},
                    [np.resize(patterns, (10_000, true.shape[1]))],
                )
                cells.append(
                    ", ".join(f"{100 * milliseconds:.0f}" for milliseconds in times.values())
                )
            print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
