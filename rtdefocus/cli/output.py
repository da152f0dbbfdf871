"""How commands print: tables, JSON and progress."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
import msgspec

from rtdefocus.core.progress import Progress

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def print_json(result: object) -> None:
    """One line. Arrays become lists, paths strings, and NaN null."""
    click.echo(msgspec.json.encode(result, enc_hook=lambda value: getattr(value, "tolist", value.__str__)()))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # in a pipe, a row stays one line
    console.print(table)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for each stage on standard error. Away from a terminal, a line for each."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    stages: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=console, transient=True) as bars:

        def advance(stage: str, done: float) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage, total=1)
                if not console.is_terminal:
                    click.echo(f"{stage} ...", err=True)
            bars.update(stages[stage], completed=done)

        yield advance
