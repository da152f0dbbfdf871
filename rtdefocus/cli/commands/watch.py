"""`rtdefocus watch`."""

import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import click
import msgspec

from rtdefocus.cli.connection import client_options, patience_option
from rtdefocus.cli.output import json_option, print_json
from rtdefocus.cli.status import HEADINGS, status_row

if TYPE_CHECKING:
    from rtdefocus.wire.client import Client
    from rtdefocus.wire.messages import Message

_TOPICS = ("defocus", "focus", "depth", "status")
_PICTURES = ("pixels", "chroma", "disparity", "confidence")
_STALE_S = 3.0


@click.command("watch")
@click.argument("topics", nargs=-1)
@click.option("--camera", help="Watch only this camera or rig.")
@click.option("-n", "--count", "--frames", type=click.IntRange(1), help="Stop after this many messages.")
@click.option("--full", is_flag=True, help="In JSON, print pictures and depth maps whole, not summed up.")
@patience_option
@json_option
@client_options
def command(
    client: "Client",
    topics: tuple[str, ...],
    camera: str | None,
    count: int | None,
    full: bool,
    timeout: float,
    as_json: bool,
) -> None:
    """Shows a running daemon, as a live table or as JSON lines.

    TOPICS are defocus, focus, depth and status by default; there are also frame and refocus.

    \b
    Examples:
      rtdefocus watch
      rtdefocus watch focus | jq .state
    """
    with suppress(KeyboardInterrupt), client.subscribe(*topics or _TOPICS, camera=camera, newest=False) as messages:
        client.greeting(timeout, camera or next((topic.partition("/")[2] for topic in topics), "") or None)
        if as_json or not sys.stdout.isatty():
            for message in islice(messages, count):
                print_json({"topic": message.topic} | _fields(message, full))
        else:
            _show(islice(messages, count))


def _fields(message: "Message", full: bool) -> dict[str, Any]:
    fields = msgspec.structs.asdict(message)
    large = [] if full else [*_PICTURES, "metres"] if message.topic == "depth" else _PICTURES
    return {name: _summary(value) if name in large else value for name, value in fields.items()}


def _summary(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_summary(array) for array in value]
    return {"dtype": value.dtype.str, "shape": value.shape, **_spread(value)} if hasattr(value, "dtype") else value


def _spread(array: Any) -> dict[str, float]:
    import numpy as np

    sample = array.ravel()[:: array.size // 4096 | 1]
    known = sample[np.isfinite(sample)]
    levels = np.percentile(known, [5, 50, 95]) if known.size else [np.nan] * 3
    return {"known": known.size / max(sample.size, 1), **dict(zip(("low", "median", "high"), map(float, levels)))}


def _show(messages: Iterable["Message"]) -> None:
    from rich.console import Console
    from rich.live import Live

    newest: dict[tuple[str, str], tuple[Any, float]] = {}
    console = Console(markup=False, emoji=False, highlight=False)
    with Live(console=console, refresh_per_second=8, get_renderable=lambda: _screen(newest.copy())):
        for message in messages:
            newest[message.camera, message.topic] = message, time.monotonic()


def _screen(newest: dict[tuple[str, str], tuple[Any, float]]) -> Any:
    from rich import box
    from rich.console import Group
    from rich.table import Table

    health, results = Table(*HEADINGS, box=box.SIMPLE_HEAD, show_edge=False), Table.grid(padding=(0, 1), pad_edge=True)
    for (name, topic), (message, arrived) in sorted(newest.items()):
        is_stale = time.monotonic() - arrived > _STALE_S
        if topic == "status":
            row = status_row(message)
            style = "red" if is_stale or message.health in ("gone", "silent") else None
            health.add_row(*([name, "no daemon"] if is_stale else row), style=style)
        if words := _words(message):
            results.add_row(name, topic, words, style="dim" if is_stale else None)
    return Group(health, "", results) if health.rows else results


def _words(message: Any) -> str:
    def spread(array: Any, unit: str) -> str:
        numbers = _spread(array)
        if not numbers["known"]:
            return "none known"
        return "{low:.3g} to {high:.3g} {}, median {median:.3g}, {known:.0%} known".format(unit, **numbers)

    match message.topic:
        case "defocus":
            return f"{spread(message.defocus, message.unit)}; size {_spread(message.magnitude)['known']:.0%} known"
        case "focus":
            at = "lens moving" if message.position is None else f"at {message.position:.4g}"
            going = "" if message.target is None else f", going to {message.target:.4g}"
            doing = f"{message.state}, {at}{going} ({message.mode}, search {message.search}, move {message.move})"
            return message.reason if message.limits is None else f"{doing} {message.reason}"
        case "depth":
            return spread(message.disparity, "px") if message.metres is None else spread(message.metres, "m")
        case "status":
            return message.detail
    return f"number {message.sequence}, {message.picture.format}"
