"""The options that describe a calibration board, and what the user is told while showing one to live cameras."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rich.console import RenderableType

    from rtdefocus.training.rigs.coverage import Coverage
    from rtdefocus.training.rigs.live import Feedback

_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}


def parse_length(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    """In metres. A bare number is taken for metres only where no other unit would make sense."""
    if text is None:
        return None
    parts = re.fullmatch(r"(\d{0,6}[.,]?\d{1,9})? *(m|cm|mm|in)?", text.strip().lower())
    number = float((parts[1] or "1").replace(",", ".")) if parts else 0
    if not parts or not number or (not parts[2] and number >= 0.5):
        raise click.BadParameter("write it with its unit, like 25mm, 2.5cm, 1in or 0.025m")
    return number * _UNITS[parts[2] or "m"]


def board_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes a `Board` as `board`, or None if none of them was given."""

    @click.option("--square", metavar="LENGTH", callback=parse_length, help="A square's side as measured, like 25mm.")
    @click.option("--chessboard", metavar="COLUMNSxROWS", help="A plain chessboard, by its inner corners.")
    @click.option(
        "--charuco", metavar="COLUMNSxROWS", help="A ChArUco board, by its squares.  [default: `rig board`'s]"
    )
    @click.option("--dictionary", metavar="NAME", help="Its markers' dictionary.  [default: 4X4_50]")
    @click.option("--marker", metavar="LENGTH", callback=parse_length, help="Their side.  [default: 3/4 of a square]")
    @wraps(command)
    def described(square: float | None, chessboard: str | None, charuco: str | None, **options: Any) -> None:
        from rtdefocus.files.views import parse_grid
        from rtdefocus.training.rigs.boards import Charuco, Chessboard

        markers = {name: value for name in ("dictionary", "marker") if (value := options.pop(name))}
        if square is None:
            if chessboard or charuco or markers:
                raise click.UsageError("measure the side of the board's squares, and give it like --square 25mm")
            return command(board=None, **options)
        if chessboard:
            if charuco or markers:
                raise click.UsageError("--chessboard is for a board without markers: give it or --charuco, not both")
            return command(board=Chessboard(*parse_grid(chessboard), square), **options)
        if "marker" in markers:
            markers["marker"] /= square
        columns, rows = parse_grid(charuco) if charuco else (Charuco.columns, Charuco.rows)
        return command(board=Charuco(columns, rows, square, **markers), **options)

    return described


@contextmanager
def coaching() -> Iterator["Feedback"]:
    """A live map of each view on standard error. Away from a terminal, a line whenever the advice changes."""
    from rich.console import Console
    from rich.live import Live

    console, said = Console(stderr=True, markup=False, emoji=False, highlight=False), set()
    with Live(console=console, transient=True) as live:

        def tell(coverage: "Coverage", state: str) -> None:
            advice = [f"Show it {need}." for need in coverage.needs()[:4]]
            line = " ".join([f"{state[0].upper()}{state[1:]}.", *advice])
            if console.is_terminal:
                live.update(
                    _panel(coverage, [line.partition(". ")[0], *advice, "Ctrl-C calibrates with what there is."])
                )
            elif line not in said and state != "hold still":
                said.add(line)
                click.echo(line, err=True)

        yield tell


def _panel(coverage: "Coverage", lines: list[str]) -> "RenderableType":
    from rich.columns import Columns
    from rich.console import Group
    from rich.panel import Panel
    from rich.text import Text

    views = []
    for name, parts in zip(coverage.names, coverage.parts):
        rows = [Text.assemble(*(("██████", "green") if seen else ("  ··  ", "red") for seen in row)) for row in parts]
        views.append(Panel(Group(*rows), title=Text(name if len(name) < 15 else f"…{name[-13:]}"), padding=0, width=20))
    return Group(Columns(views), *map(Text, lines))
