"""The entry point. Each subcommand is the function of its name in the module of its name."""

from importlib import import_module

import click

COMMANDS = ("detect", "watch", "doctor", "bench", "inspect")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"facecue.cli.{name}"), name) if name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="facecue")
def main() -> None:
    """Find faces in photos, or watch a camera for visits."""
