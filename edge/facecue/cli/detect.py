"""`facecue detect`: faces in image files."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from facecue.cli.folder import Folder
from facecue.cli.progress import Progress

if TYPE_CHECKING:
    from facecue.cli.batch import Result

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON line an image.")
@click.option("--draw", type=_FOLDER, metavar="DIR", help="Write copies with the faces marked.")
@click.option("--crops", type=_FOLDER, metavar="DIR", help="Write each face as a picture.")
@click.option("--model", default="default", show_default=True, help="default, classic or a file.")
@click.option("--min-size", default=40, show_default=True, help="The smallest face, in pixels.")
@click.option("--max-size", type=int, help="The largest face, in pixels.")
@click.option("--threshold", default=0.5, show_default=True, help="The least score, from 0 to 1.")
def detect(
    paths: Sequence[Path],
    as_json: bool,
    draw: Path | None,
    crops: Path | None,
    model: str,
    min_size: int,
    max_size: int | None,
    threshold: float,
) -> None:
    """Find faces in images, and in folders of them.

    No file is ever overwritten. The status is 1 if any input failed.
    """
    from facecue.cli.batch import search_files
    from facecue.detect.detector import Detector

    try:
        detector = Detector(model, min_size, max_size, threshold)
        drawings, portraits = draw and Folder(draw), crops and Folder(crops)
    except (ValueError, OSError) as error:
        raise click.UsageError(str(error)) from error
    files, problems = _gather(paths, [folder for folder in (draw, crops) if folder])
    detector.warm_up()  # A first compilation is no guide to how long the files will take.
    progress, failed = Progress(len(files)), False

    def complain(line: str) -> None:
        nonlocal failed
        failed = True
        progress.clear()
        click.echo(_printable(line), err=True)

    for problem in problems:
        complain(problem)
    for result in search_files(detector, files, bool(draw), bool(crops)):
        if isinstance(result, str):
            complain(result)
        else:
            progress.clear()
            click.echo(_as_json(result) if as_json else _as_text(result))
            try:
                if drawings and result.drawing:
                    drawings.add(result.path.stem, "", result.drawing)
                for number, jpeg in enumerate(result.crops, 1):
                    if portraits:
                        portraits.add(result.path.stem, f"-face{number}", jpeg)
            except OSError as error:
                complain(f"{result.path}: its pictures were not saved: {error}")
        progress.advance()
    progress.clear()
    if failed:
        raise click.exceptions.Exit(1)


def _gather(paths: Sequence[Path], outputs: list[Path]) -> tuple[list[Path], list[str]]:
    """The files to search, and any folders' problems. Output folders are not searched."""
    from facecue.capture.images import find_images

    files, problems = [], []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where this says no.
            found = find_images(
                path, outputs, lambda error: problems.append(f"{error.filename}: {error.strerror}")
            )
            files += found
            if not found:
                click.echo(_printable(f"{path}: this folder holds no images"), err=True)
        else:
            files.append(path)
    return files, problems


def _printable(line: str) -> str:
    """A file's name must not break the line, or steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def _as_text(result: "Result") -> str:
    count = len(result.faces)
    lines = [_printable(f"{result.path}: {count or 'no'} face{'s' * (count != 1)}")]
    lines += [
        f"  {f.width}x{f.height} at ({f.x}, {f.y}), score {f.score:.2f}" for f in result.faces
    ]
    return "\n".join(lines)


def _as_json(result: "Result") -> str:
    faces = [face.as_dict() for face in result.faces]
    return json.dumps(
        {"source": str(result.path), "width": result.width, "height": result.height, "faces": faces}
    )
