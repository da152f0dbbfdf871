"""The lens position of each image in a sweep, from a table as people save it or from the images' names."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rtdefocus.core.errors import InputError
from rtdefocus.files.images import SUFFIXES

TABLE = "positions.csv"
MAX_TABLE_BYTES = 2**24
MAX_TITLE_ROWS = 200

_SEPARATORS = ";\t|, "  # commas and spaces last: they also occur inside cells
# A column's names, best first, after case, spaces and a unit in brackets are taken off.
_FILE_HEADINGS = ("file(name)?s?", "(image|picture|photo)(file|name)?s?|(file)?path|name")
_POSITION_HEADINGS = ("positions?", "position.*|.*position", "pos|focus|z")
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+"  # 1,250 or 1.250.000
_NUMBER_IN_NAME = re.compile(r"([0-9]+(?:[.,][0-9]+)?)")


class Entry(NamedTuple):
    name: str
    position: float
    source: str  # where the position was written, for messages


class _Layout(NamedTuple):
    separator: str
    skip: int  # rows above the first image's
    file: int
    position: int
    width: int


def read_table(path: Path) -> list[Entry]:
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(text) > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over {MAX_TABLE_BYTES >> 20} MB; it should hold one row for each image")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8")
    try:
        layout = _find_layout(text, path)
        rows = list(islice(_rows(text, layout.separator), layout.skip, None))
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}); save it as CSV") from error
    cells = [_pick(row, layout, f"{path} line {line}") for line, row in rows if not _is_remark(row)]
    mark = _decimal_mark(cells, layout.separator)
    return [Entry(name, _number(number, mark, source), source) for name, number, source in cells]


def read_names(paths: Sequence[Path]) -> list[Entry]:
    """The position is the one number that changes from name to name, or else the one that follows `pos` or `focus`."""
    names = [_NUMBER_IN_NAME.split(path.stem.lower()) for path in paths]  # text, number, text, ...
    usual = sorted(map(len, names))[len(names) // 2]
    for path, name in zip(paths, names):
        if len(name) == 1 or len(name) != usual:
            raise InputError(f"cannot tell a position from the name of {path}; rename or move it, or add {TABLE}")
    columns = {at: _signed([(name[at - 1], name[at]) for name in names], at == 1) for at in range(1, usual, 2)}
    changing = [at for at, numbers in columns.items() if len(set(numbers)) > 1] or [usual - 2]
    if len(changing) > 1:
        changing = [at for at in changing if re.search(r"(pos|position|focus|(?<![a-z])z)[\W_]*$", names[0][at - 1])]
    if len(changing) != 1:
        raise InputError(f"several numbers in the name of {paths[0]} could be its position; add {TABLE}")
    return [Entry(path.name, number, str(path)) for path, number in zip(paths, columns[changing[0]])]


def _signed(fields: list[tuple[str, str]], first: bool) -> list[float]:
    """A hyphen is a minus in `-2`, in `z_-2`, and in `z-2` beside `z1`. In `z-2` beside `z-1` it only joins."""
    leads = {lead for lead, _ in fields}

    def negative(lead: str) -> bool:
        return lead.endswith("-") and (lead[:-1] in leads or lead[-2:-1] in ("_", "=") or (first and lead == "-"))

    return [float(digits.replace(",", ".")) * (-1 if negative(lead) else 1) for lead, digits in fields]


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and cells, without blank rows."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _find_layout(text: str, path: Path) -> _Layout:
    tops = {separator: list(islice(_rows(text, separator), MAX_TITLE_ROWS)) for separator in _SEPARATORS}
    for separator, rows in tops.items():
        for index, (line, row) in enumerate(rows):
            files, positions = _columns(row, _FILE_HEADINGS), _columns(row, _POSITION_HEADINGS)
            if files and positions and any(_is_image(cell) for _, below in rows[index + 1 :] for cell in below):
                if len(files) + len(positions) > 2:
                    raise InputError(f"{path} line {line}: several columns could be the file or the position; keep one")
                return _Layout(separator, index + 1, files[0], positions[0], len(row))
    # With no heading that we know, two columns speak for themselves.
    for separator, rows in tops.items():
        for index, (_, row) in enumerate(rows):
            if len(row) == 2 and any(map(_is_image, row)):
                file = int(not _is_image(row[0]))
                return _Layout(separator, index, file, 1 - file, 2)
    raise InputError(f"{path} lists no images with positions; write the heading file,position and rows like 00.png,1.5")


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(SUFFIXES)


def _is_remark(row: list[str]) -> bool:
    """A comment, a row of units, or the heading of a table that was pasted on."""
    return row[0].startswith("#") or not any(_is_image(cell) or re.search(r"\d", cell) for cell in row)


def _columns(row: list[str], headings: Sequence[str]) -> list[int]:
    words = [re.sub(r"[(\[].*|[\W_]", "", cell.lower()) for cell in row]
    matches = ([at for at, word in enumerate(words) if re.fullmatch(heading, word)] for heading in headings)
    return next(filter(None, matches), [])


def _pick(row: list[str], layout: _Layout, source: str) -> tuple[str, str, str]:
    if len(row) > layout.width and layout.separator == "," and row[layout.position + 1].isdigit():
        raise InputError(f"{source} has more cells than the heading; with decimal commas, separate cells by semicolons")
    name, number = (row[at] if at < len(row) else "" for at in (layout.file, layout.position))
    if not name or not number:
        raise InputError(f"{source} has no {'position' if name else 'file name'}; fill it in or delete the row")
    return name, re.sub(r"\s", "", number).replace("−", "-"), source


def _decimal_mark(cells: list[tuple[str, str, str]], separator: str) -> str:
    """A point or a comma, by the first number that can be read in only one way."""
    marked = [(number, max(".,", key=number.rfind), source) for _, number, source in cells if {*number} & {*".,"}]
    for number, mark, _ in marked:
        if not re.fullmatch(_GROUPED.format(mark=mark), number):
            return mark
    for number, mark, source in marked:
        if mark == "," or separator == ";":
            cure = f"write {number.replace(mark, '')} for the one or {number}0 for the other"
            raise InputError(f"{source}: {number} could mean thousands or a fraction; {cure}")
    return "."


def _number(text: str, mark: str, source: str) -> float:
    group = "," if mark == "." else "."
    whole, point, fraction = text.partition(mark)
    if re.fullmatch(_GROUPED.format(mark=group), whole):
        whole = whole.replace(group, "")
    try:
        number = math.nan if group in whole else float(f"{whole}.{fraction}" if point else whole)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{source}: the position {text[:40]!r} is not a number; write it like 1{mark}5, with no unit")
    return number
