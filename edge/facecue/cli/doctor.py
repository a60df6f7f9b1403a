"""`facecue doctor`: checks the set-up."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from facecue.cli.watch import config_option, leave, prepare_process, source_option

SERVICE_SETTINGS = Path("/etc/facecue/facecue.toml")
COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@config_option
@source_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, at the end.")
@click.option("-v", "--verbose", is_flag=True, help="Log the camera's own messages too.")
def doctor(config: Path | None, source: str | None, as_json: bool, verbose: bool) -> None:
    """Check the install, camera and broker, and say how to mend each.

    Stand in front of the camera, so that its rotation can be checked. Without --config it reads
    /etc/facecue/facecue.toml, if that exists. It exits 1 if a check fails.
    """
    from facecue.service.doctor import examine

    prepare_process(verbose)
    # The folder, since the file cannot even be seen by a user who may not enter it.
    if config is None and SERVICE_SETTINGS.parent.is_dir():
        config = SERVICE_SETTINGS
    findings = []
    for finding in examine(config, source):
        findings.append(finding)
        if not as_json:
            status = click.style(f"{finding.status:8}", fg=COLOURS[finding.status])
            click.echo(f"{status} {finding.check:12} {finding.message}")
    healthy = all(finding.status != "failed" for finding in findings)
    if as_json:
        click.echo(json.dumps({"ok": healthy, "checks": [asdict(each) for each in findings]}))
    leave(0 if healthy else 1)
