"""The `facecue-train` command. Each subcommand imports what it needs only when it runs."""

import logging
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from facecue.model.errors import ModelError
from facecue_train.errors import TrainingError

_EXTRAS = {
    "sklearn": "train",
    "joblib": "train",
    "tqdm": "train",
    "scipy": "train",
    "torch": "learn",
}
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)


def _missing(module: str) -> click.ClickException:
    return click.ClickException(
        f'this needs {module}: in the facecue checkout, run pip install ".[{_EXTRAS[module]}]"'
    )


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (TrainingError, ModelError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            if error.name not in _EXTRAS:
                raise
            raise _missing(error.name) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="facecue")
def main() -> None:
    """Train facecue models, and export them for the device."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("facecue_train").setLevel(logging.INFO)


@main.command()
@click.option("--faces", type=_FILE, required=True, help="A COCO file of faces.")
@click.option(
    "--scenes",
    type=_FILE,
    required=True,
    help="A COCO file whose photos are background outside their boxes.",
)
@click.option(
    "--out", type=_FOLDER, required=True, help="The run's folder. Repeat the command to resume."
)
@click.option("--base", metavar="MODEL", help="Keep this model's cascade and descriptor.")
@click.option(
    "--descriptor",
    type=click.Choice(["learned", "pixels"]),
    help="[default: the base's, or learned]",
)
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
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
def fit(
    faces: Path,
    scenes: Path,
    out: Path,
    base: str | None,
    descriptor: str | None,
    split: Any,
    effort: float,
    seed: int,
) -> None:
    """Train every stage into a run folder."""
    import cv2
    from threadpoolctl import threadpool_limits
    from tqdm.contrib.logging import logging_redirect_tqdm

    from facecue.model.file import load_model
    from facecue_train import fit as training
    from facecue_train.annotations import read_coco
    from facecue_train.recipe import RECIPES

    model = load_model(base) if base else None
    has_filters = bool(model and model.looks[-1].descriptor.layers)
    descriptor = descriptor or ("pixels" if model and not has_filters else "learned")
    if descriptor == "learned" and not has_filters and not find_spec("torch"):
        raise _missing("torch")
    recipe = replace(RECIPES[descriptor].scaled(effort), split=split)
    cv2.setNumThreads(1)  # Whole jobs are shared out instead.
    with logging_redirect_tqdm(), threadpool_limits(1):
        training.fit(read_coco(faces), read_coco(scenes), out, recipe, seed, model)
    click.echo(f"Next: facecue-train export {out} MODEL.npz")


@main.command()
@click.argument("run", type=_FOLDER)
@click.argument("model", type=click.Path(dir_okay=False, path_type=Path))
def export(run: Path, model: Path) -> None:
    """Check a finished RUN against scikit-learn, and write its MODEL file."""
    from facecue_train import export as exporting
    from facecue_train.run import Run

    if not model.parent.is_dir():
        raise click.BadParameter(f"the folder {model.parent} does not exist", param_hint="MODEL")
    difference = exporting.export(Run(run).result("fitted"), model)
    click.echo(
        f"{model}: {model.stat().st_size / 1000:.0f} kB, within {difference:.1g} of scikit-learn"
    )
