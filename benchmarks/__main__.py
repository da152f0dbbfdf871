"""Runs suites and prints one table. A suite is a module here whose `run(data)` yields rows."""

import os
from importlib import import_module
from pathlib import Path

import click

from rtdefocus.cli.output import print_table, progress_bar

SUITES = sorted(path.stem for kind in ("speed", "accuracy") for path in Path(__file__).parent.glob(f"*_{kind}.py"))


@click.command(epilog=f"Suites: {', '.join(SUITES)}")
@click.argument("names", nargs=-1)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Real sweeps, arrays and photographs.")
def main(names: tuple[str, ...], data: Path | None) -> None:
    """Measures the product beside its peers. NAMES are suites or words of their names; the default is `speed`."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    chosen = [suite for suite in SUITES if any(f"_{name}" in f"_{suite}" for name in names or ["speed"])]
    if not chosen:
        raise click.UsageError(f"no such suite: choose from {', '.join(SUITES)}")
    rows = []
    with progress_bar() as progress:
        for suite in chosen:
            progress(suite, 0)
            rows += import_module(f"benchmarks.{suite}").run(data)
            progress(suite, 1)
    print_table(["case", "rtdefocus", "peer", "ratio"], rows)


main()
