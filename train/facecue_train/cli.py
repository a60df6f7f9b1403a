"""The `facecue-train` command. Each subcommand imports what it needs only when it runs."""

import json
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facecue.model.errors import ModelError
from facecue_train.errors import TrainingError
from facecue_train.papers.command import reproduce

if TYPE_CHECKING:
    from facecue_train.datasets.photos import Problems

_TRAIN = "globox jinja2 joblib matplotlib scipy sklearn threadpoolctl tqdm yaml"
_EXTRAS = {**dict.fromkeys(_TRAIN.split(), "train"), "torch": "learn", "distributed": "dask"}
_DATA = click.Path(exists=True, path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)

_run_option = click.option(
    "--out", type=_FOLDER, required=True, help="The run's folder. Repeat the command to resume."
)
_label_option = click.option(
    "--label",
    "labels",
    metavar="CLASS",
    multiple=True,
    help="A class of boxes that are faces, where the labels have several. May be repeated.",
)
_seed_option = click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
_jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 1024), help="Threads to use.  [default: one a core]"
)


def _missing(module: str) -> click.ClickException:
    return click.ClickException(
        f'this needs {module}: in the facecue checkout, run pip install ".[{_EXTRAS[module]}]"'
    )


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # As for Ctrl-C, so that a file that is being written is removed.
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        logging.root.addHandler(console := logging.StreamHandler())
        try:
            return super().invoke(ctx)
        except (TrainingError, ModelError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            if (module := str(error.name).partition(".")[0]) not in _EXTRAS:
                raise
            raise _missing(module) from error
        finally:
            signal.signal(signal.SIGTERM, before)
            logging.root.removeHandler(console)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="facecue")
def main() -> None:
    """Train facecue models, export them for the device, and measure them."""
    logging.getLogger("facecue_train").setLevel(logging.INFO)


@contextmanager
def _working(jobs: int | None, folder: Path | None = None) -> Iterator["Problems"]:
    """Set up threads and logging. Input that was left out is counted, and makes the status 1."""
    from tqdm.contrib.logging import logging_redirect_tqdm

    from facecue.files import atomic_write
    from facecue_train.datasets.photos import Problems
    from facecue_train.parallel import workers

    problems = Problems()
    with logging_redirect_tqdm(), workers(jobs):
        yield problems
    if problems:
        listed = ""
        if folder:
            with atomic_write(folder / "left-out.txt") as file:
                file.write("".join(f"{line}\n" for line in problems).encode(errors="replace"))
            listed = f", listed in {folder / 'left-out.txt'}"
        click.echo(f"Images or rows left out: {len(problems)}{listed}", err=True)
        sys.exit(1)


def _check_target(path: Path, suffixes: tuple[str, ...], name: str) -> None:
    """Before any work; and the ending keeps a slip of the hand from replacing the data."""
    if path.suffix.lower() not in suffixes:
        raise click.BadParameter(f"{path} must end in {suffixes[0]}", param_hint=name)
    if not path.parent.is_dir():
        raise click.BadParameter(f"the folder {path.parent} does not exist", param_hint=name)


@main.command()
@click.option(
    "--faces",
    type=_DATA,
    multiple=True,
    help="Labelled photos (COCO, Pascal VOC or YOLO), or a folder of face crops. May be repeated.",
)
@click.option(
    "--scenes",
    type=_DATA,
    multiple=True,
    help="Photos with every face labelled, or face-free photos and clips. May be repeated.",
)
@_run_option
@click.option(
    "--base",
    metavar="MODEL",
    help="Keep this model's cascade and descriptor.  [default: none; with no --scenes, default]",
)
@click.option(
    "--descriptor",
    type=click.Choice(["learned", "pixels"]),
    help="[default: the base's, or learned]",
)
@_label_option
@click.option(
    "--split",
    type=click.Choice(["random", "k-means"]),
    default="random",
    show_default=True,
    help="How the mixture shares out the faces.",
)
@click.option(
    "--effort",
    type=click.FloatRange(0.001, 10),
    default=1.0,
    show_default=True,
    help="Scales the samples that the cascade and the filters see.",
)
@_seed_option
@_jobs_option
@click.option("--scheduler", metavar="ADDRESS", help="Hand the work to this Dask scheduler.")
def fit(
    faces: tuple[Path, ...],
    scenes: tuple[Path, ...],
    out: Path,
    base: str | None,
    descriptor: str | None,
    labels: tuple[str, ...],
    split: Any,
    effort: float,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Train a model into a run folder: from faces alone, on a base, or from nothing."""
    if not faces and not scenes:
        raise click.UsageError("give --faces, or --scenes with labelled faces, or both")

    from facecue.model.file import load_model
    from facecue_train import fit as training
    from facecue_train.datasets.sources import read_sources
    from facecue_train.parallel import cluster
    from facecue_train.recipe import RECIPES

    model = load_model(base or "default") if base or not scenes else None
    has_filters = bool(model and model.looks[-1].descriptor.layers)
    descriptor = descriptor or ("pixels" if model and not has_filters else "learned")
    if scenes and descriptor == "learned" and not has_filters and not find_spec("torch"):
        needs = _missing("torch").message
        raise click.ClickException(f"{needs}; or keep the shipped filters with --base default")
    recipe = replace(RECIPES[descriptor].scaled(effort), split=split)
    with _working(jobs, out) as problems, ExitStack() as stack:
        if scheduler:
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(cluster(scheduler, out))
        photos = [read_sources(paths, problems, labels) for paths in (faces, scenes)]
        training.fit(photos[0], photos[1], out, recipe, seed, model, problems)
        click.echo(f"Next: facecue-train export {out} MODEL.npz")


@main.command()
@click.argument("site", type=_DATA, nargs=-1, required=True)
@_run_option
@click.option(
    "--base", metavar="MODEL", default="default", show_default=True, help="What to adapt."
)
@_label_option
@_seed_option
@_jobs_option
def adapt(
    site: tuple[Path, ...],
    out: Path,
    base: str,
    labels: tuple[str, ...],
    seed: int,
    jobs: int | None,
) -> None:
    """Teach a model to pass over what it mistakes for faces at one SITE.

    SITE is any number of clips of the empty scene and false snapshots, as files or folders.
    No face may be in them, unless it is labelled.
    """
    from facecue_train import adapt as adapting
    from facecue_train.datasets.sources import read_sources

    with _working(jobs, out) as problems:
        adapting.adapt(read_sources(site, problems, labels), base, out, seed, problems)
        click.echo(f"Check that {out / adapting.SHEET} shows no real face.")
        click.echo(f"Next: facecue-train export {out} MODEL.npz")


@main.command()
@click.argument("run", type=_FOLDER)
@click.argument("model", type=_FILE)
def export(run: Path, model: Path) -> None:
    """Check that the runtime computes what a finished RUN fitted, and write its MODEL file."""
    _check_target(model, (".npz",), "MODEL")

    from facecue_train import export as exporting
    from facecue_train.run import Run

    difference = exporting.export(Run(run).result("fitted"), model)
    click.echo(f"{model}: {model.stat().st_size / 1000:.0f} kB, within {difference:.1g} of the fit")


@main.command()
@click.argument("model")
@click.argument("data", type=_DATA, nargs=-1, required=True)
@click.option("--out", type=_FILE, default="report.html", show_default=True, help="The report.")
@click.option(
    "--min-size",
    type=click.IntRange(10, 10_000),
    default=40,
    show_default=True,
    help="Smaller faces count neither way.",
)
@click.option("--threshold", type=click.FloatRange(0, 1), default=0.5, show_default=True)
@_label_option
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
@_jobs_option
def evaluate(
    model: str,
    data: tuple[Path, ...],
    out: Path,
    min_size: int,
    threshold: float,
    labels: tuple[str, ...],
    as_json: bool,
    jobs: int | None,
) -> None:
    """Score a MODEL on DATA, and write one HTML report.

    MODEL is default, classic or a file. DATA is labelled photos (COCO, Pascal VOC or YOLO);
    photos and clips without labels count as face-free.
    """
    _check_target(out, (".html", ".htm"), "--out")

    from facecue.model.file import load_model
    from facecue_train.datasets.sources import read_sources
    from facecue_train.evaluation.page import headlines, write_report
    from facecue_train.evaluation.results import evaluate as measure

    loaded = load_model(model)
    with _working(jobs) as problems:
        results = measure(
            loaded, read_sources(data, problems, labels), min_size, threshold, problems
        )
        write_report(out, results, model, list(map(str, data)), problems)
        if as_json:
            click.echo(json.dumps({**results.figures(), "left_out": len(problems)}))
        else:
            for value, title in headlines(results):
                click.echo(f"{value:>8}  {title}")
            click.echo(f"The report is {out}")


main.add_command(reproduce)
