"""`facecue inspect`: what a model holds."""

import json

import click

from facecue.model.errors import ModelError


@click.command()
@click.argument("model", default="default")
@click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object, with the training record."
)
def inspect(model: str, as_json: bool) -> None:
    """Check and describe a model: default, classic or a file."""
    from facecue.model.file import FORMAT_VERSION, load_model, model_path
    from facecue.model.summary import describe, summarise

    try:
        summary = summarise(load_model(model))
    except ModelError as error:
        raise click.ClickException(str(error)) from error
    path = model_path(model)
    size = path.stat().st_size
    if as_json:
        click.echo(
            json.dumps({"path": str(path), "bytes": size, "format": FORMAT_VERSION, **summary})
        )
        return
    for title, text in [
        ("File", f"{path}, {size / 1000:.0f} kB, format {FORMAT_VERSION}"),
        *describe(summary),
    ]:
        click.echo(f"{title:<14}{text}")
