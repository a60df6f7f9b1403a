"""`facecue bench`: times this device."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from facecue.service.bench.latency import Report


@click.command()
@click.option("--model", default="default", help="default, classic, or a model file.")
@click.option("--threads", default=1, help="Cores that share the frame.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, to send in.")
def bench(model: str, threads: int, as_json: bool) -> None:
    """Time one pattern and one frame on this device.

    Stop the service first. It exits 1 if a pattern's p99 is over 1.5 ms.
    """
    from facecue.service.bench.latency import measure

    try:
        report = measure(model, threads)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    click.echo(json.dumps(asdict(report)) if as_json else "\n".join(_lines(report)))
    sys.exit(0 if report.passed else 1)


def _lines(report: "Report") -> Iterator[str]:
    board = report.board
    heat = "unknown" if board.temperature_celsius is None else f"{board.temperature_celsius:.0f} C"
    throttling = "unknown" if board.throttling is None else ", ".join(board.throttling) or "none"
    yield f"{board.model} ({board.machine}, {board.cores} cores)"
    yield f"Temperature: {heat}. Throttling: {throttling}. Load: {report.load}."
    yield f"\n{'Model: ' + report.model:34}{'p50 ms':>9}{'p99 ms':>9}"
    rows = {f"Pattern: {name.replace('_', ' ')}": it for name, it in report.patterns.items()}
    rows[f"Frame: 640x480, threads={report.threads}"] = report.frame
    for label, timing in rows.items():
        yield f"{label:34}{timing.p50_ms:9.3f}{timing.p99_ms:9.3f}"
    if report.passed:
        yield f"\nPassed: every pattern's p99 is within {report.budget_ms} ms."
    else:
        yield (
            f"\nFailed: a pattern's p99 is over {report.budget_ms} ms. "
            "Stop other programs, and check the cooling and the power supply."
        )
