"""The `rtdefocus` command: argument parsing and printing, nothing else."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from rtdefocus.cli import commands
from rtdefocus.core.errors import RtdefocusError


class _Commands(click.Group):
    """Loads only the command that is asked for, and turns a user's mistake into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RtdefocusError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="rtdefocus")
def main() -> None:
    """Signed defocus, autofocus and camera-array depth in real time, published over ZeroMQ.

    \b
    Example:
      rtdefocus run
    """
