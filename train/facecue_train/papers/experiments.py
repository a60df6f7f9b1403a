"""Runs the papers' experiments in a run folder, and writes a report on each."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from facecue.files import atomic_write
from facecue_train.errors import TrainingError
from facecue_train.papers import boundaries, liu, liu_report, meynet, meynet_report
from facecue_train.papers.cbcl import read_cbcl
from facecue_train.parallel import workers
from facecue_train.run import Run

LIU, MEYNET = liu.Protocol(), meynet.Protocol()
_INPUTS = {"liu": ["eval/cbcl.npz"], "meynet": ["train/faces.json", "train/scenes.json"]}


def _liu(run: Run, seed: int, cbcl: Path) -> str:
    least_faces = max(LIU.faces, 3 * boundaries.FACES)
    arrays = read_cbcl(cbcl, LIU.counts | {"train_face": least_faces})
    boundaries.draw_boundaries(arrays["train_face"], run.folder, seed)
    return liu_report.report(liu.experiment(arrays, run, LIU, seed), LIU)


def _meynet(run: Run, seed: int, faces: Path, scenes: Path) -> str:
    return meynet_report.report(meynet.experiment(faces, scenes, run, MEYNET, seed))


def run_experiments(data: Path, out: Path, papers: Sequence[str], seed: int) -> Iterator[Path]:
    """Yield each paper's report once it is written. All work is on one thread, for its timing."""
    if missing := [n for paper in papers for n in _INPUTS[paper] if not (data / n).is_file()]:
        raise TrainingError(
            f"{data} has no {' and no '.join(missing)}; name the folder that holds eval/ and train/"
        )
    run = Run(out)
    run.begin({"data": str(data.resolve()), "seed": seed, "protocols": (LIU, MEYNET)})
    for paper in papers:
        inputs = [data / name for name in _INPUTS[paper]]
        with workers(1):
            text = _liu(run, seed, *inputs) if paper == "liu" else _meynet(run, seed, *inputs)
        path = out / f"{paper}.md"
        with atomic_write(path) as file:
            file.write(text.encode())
        yield path
