"""The `facecue-train reproduce` command."""

from pathlib import Path

import click

PAPERS = ("liu", "meynet")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="runs/papers",
    show_default=True,
    help="The run's folder. Repeat the command to resume.",
)
@click.option("--paper", type=click.Choice(PAPERS), help="Only this paper.  [default: both]")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
def reproduce(data: Path, out: Path, paper: str | None, seed: int) -> None:
    """Rerun the papers' experiments, and write their tables and figures.

    Liu's need DATA/eval/cbcl.npz. Meynet's need the COCO files DATA/train/faces.json, with
    landmarks, and DATA/train/scenes.json.
    """
    from facecue_train.papers.experiments import run_experiments

    for report in run_experiments(data, out, [paper] if paper else PAPERS, seed):
        click.echo(report)
