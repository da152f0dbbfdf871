"""`rtdefocus ctl`: a subcommand for each of the wire's commands, made from its struct."""

from typing import Any

import click
import msgspec
from msgspec import inspect

from rtdefocus.cli.connection import client_options
from rtdefocus.cli.output import json_option, print_json, print_table
from rtdefocus.cli.status import HEADINGS, status_row
from rtdefocus.wire.client import Client
from rtdefocus.wire.commands import COMMANDS
from rtdefocus.wire.messages import StatusMessage

_EXAMPLES = {
    "focus": "--window 0.1 0.1 0.2 0.2 --wait",
    "mode": "auto",
    "window": "0.1 0.1 0.2 0.2",
    "limits": "2 8",
    "policy": "nearest",
    "hint": "--distance 0.4",
    "move": "4.5",
    "report": "4.5",
    "refocus": "--metres 1.5 --aperture 0.5",
}
_SEARCH_S = 30.0


def _shared_options() -> list[click.Parameter]:
    """They may stand before the subcommand or after it."""

    timeout = click.option("--timeout", type=click.FloatRange(0, 86_400), help="Seconds.  [default: 2; 30 with --wait]")
    camera = click.option("--camera", help="The camera or rig; needless when only one fits.")
    return click.command()(camera(timeout(json_option(client_options(lambda: None))))).params


def _parameter(field: inspect.Field) -> click.Parameter:
    kind: Any = field.type
    words = None
    if isinstance(kind, inspect.Metadata):
        kind, words = kind.type, (kind.extra_json_schema or {}).get("description")
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]
    form: dict[str, Any] = {"type": float}
    if isinstance(kind, inspect.BoolType):
        form = {"is_flag": True}
    elif isinstance(kind, inspect.LiteralType):
        form = {"type": click.Choice(kind.values, case_sensitive=False)}
    elif isinstance(kind, inspect.TupleType):
        form |= {"nargs": len(kind.item_types), "metavar": "X Y W H" if len(kind.item_types) == 4 else "LO HI"}
    if field.required:
        return click.Argument([field.name], **form)
    return click.Option([f"--{field.name}"], help=words, **form)


def _subcommand(name: str, kind: type) -> click.Command:
    def send(**given: Any) -> None:
        before = click.get_current_context().parent.params  # type: ignore[union-attr]
        options = {key: value if (value := given.pop(key)) else before[key] for key in before}
        timeout = options["timeout"] or (_SEARCH_S if given.get("wait") else 2.0)
        client = Client(control=options["control"], key=options["key"], server_key=options["server_key"])
        _print(client.request({"command": name, "camera": options["camera"], **given}, timeout), options["as_json"])

    fields = [field for field in inspect.type_info(kind).fields if field.name != "camera"]  # type: ignore[attr-defined]
    return click.Command(
        name,
        {"ignore_unknown_options": True},  # so that -3 is a number
        send,
        [*map(_parameter, fields), *_shared_options()],
        f"{kind.__doc__}\n\n\b\nExample:\n  rtdefocus ctl {name} {_EXAMPLES.get(name, '')}",
    )


def _print(reply: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(reply)
    elif "cameras" in reply:
        statuses = msgspec.convert(reply["cameras"], list[StatusMessage])
        print_table(HEADINGS, map(status_row, statuses))
        for status in statuses:
            if status.detail:
                click.echo(f"{status.camera}: {status.detail}")
    elif "profiles" in reply:
        for name, profile in reply["profiles"].items():
            click.echo(f"{name}: a profile of {len(profile)} bytes; --json gives it in base64")
    elif "focus" in reply:
        click.echo(f"focused at {reply['focus']['position']:g}")
    else:
        click.echo(f"search {reply['search']} has started" if "search" in reply else "ok")


command = click.Group(
    "ctl",
    [_subcommand(name, kind) for name, kind in COMMANDS.items()],
    params=_shared_options(),
    help="Sends a command to a running daemon. It exits non-zero if it fails.\n\n\b\nExamples:\n"
    "  rtdefocus ctl status\n  rtdefocus ctl focus --window 0.1 0.1 0.2 0.2 --wait\n  rtdefocus ctl move 4.5",
)
