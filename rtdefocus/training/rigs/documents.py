"""Other tools' YAML, JSON, XML and INI files, as one kind of table with checked numbers."""

import configparser
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np
import yaml

from rtdefocus.core.errors import InputError

MAX_FILE_BYTES = 2**20
MAX_NUMBERS = 16  # in a matrix
LARGEST = 1e9


@dataclass(frozen=True)
class Document:
    """Keys match whatever their case and underscores. Each getter takes the names that its value may go by."""

    name: str
    values: dict[str, Any]

    @classmethod
    def of(cls, name: str, content: Any) -> "Document":
        if not isinstance(content, dict):
            raise InputError(f"{name} holds no table of names and values: give a calibration's file")
        return cls(name, {_plain(key): value for key, value in content.items()})

    @classmethod
    def merged(cls, documents: Sequence["Document"]) -> "Document":
        values = {key: value for document in documents for key, value in document.values.items()}
        return cls(" with ".join(document.name for document in documents), values)

    def has(self, *names: str) -> bool:
        return any(_plain(name) in self.values for name in names)

    def part(self, name: str) -> "Document":
        return Document.of(f"{name} in {self.name}", self._find([name])[1])

    def word(self, name: str) -> str:
        value = self._find([name])[1]
        return value.strip().lower()[:40] if isinstance(value, str) else ""

    def numbers(self, names: Sequence[str], *lengths: int) -> np.ndarray:
        name, value = self._find(names)
        try:
            numbers = np.array(_flat(value.get("data") if isinstance(value, dict) else value), float)
        except ValueError as error:
            raise InputError(f"{self.name}: cannot read {name}: {str(error)[:100]}") from error
        if len(numbers) not in lengths:
            raise InputError(f"{self.name}: {name} has {len(numbers)} numbers, not {' or '.join(map(str, lengths))}")
        if not (np.abs(numbers) < LARGEST).all():
            raise InputError(f"{self.name}: {name} is not finite, so that calibration failed: run it again")
        return numbers

    def number(self, name: str) -> float:
        return float(self.numbers([name], 1)[0])

    def positive(self, name: str) -> float:
        if (number := self.number(name)) <= 1 / LARGEST:
            raise InputError(f"{self.name}: {name} must be more than 0, not {number:g}")
        return number

    def size(self, *names: Sequence[str]) -> tuple[int, int]:
        """From one pair of numbers, or from two single ones."""
        across, down = np.concatenate([self.numbers(each, 2 // len(names)) for each in names])
        if min(across, down) < 1 or across % 1 or down % 1:
            raise InputError(f"{self.name}: {names[0][0]} is a count, so {across:g}×{down:g} cannot be right")
        return int(across), int(down)

    def rotation(self, names: Sequence[str]) -> np.ndarray:
        """From a matrix or a Rodrigues vector."""
        numbers = self.numbers(names, 9, 3)
        return cv2.Rodrigues(numbers)[0] if len(numbers) == 3 else self._proper(numbers.reshape(3, 3), names[0])

    def transform(self, names: Sequence[str]) -> np.ndarray:
        matrix = self.numbers(names, 16).reshape(4, 4)
        if matrix[3].tolist() != [0, 0, 0, 1]:
            raise InputError(f"{self.name}: the last row of {names[0]} must be 0, 0, 0, 1")
        matrix[:3, :3] = self._proper(matrix[:3, :3], names[0])
        return matrix

    def _proper(self, matrix: np.ndarray, name: str) -> np.ndarray:
        left, stretch, right = np.linalg.svd(matrix)
        if np.abs(stretch - 1).max() > 0.01 or np.linalg.det(matrix) < 0:
            raise InputError(f"{self.name}: {name} is not a rotation; check its numbers")
        return left @ right

    def _find(self, names: Sequence[str]) -> tuple[str, Any]:
        for name in names:
            if self.has(name):
                return name, self.values[_plain(name)]
        raise InputError(f"{self.name} has no {names[0]}: give the whole calibration, with all of its files")


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"it is larger than {MAX_FILE_BYTES} bytes")
        parsed = _parse(content.decode("utf-8-sig"), path.suffix.lower())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text: give a YAML, JSON, XML or .cfg file, saved as that") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"cannot read {path}, at line {line}: {error.problem}") from error
    except (ValueError, RecursionError, yaml.YAMLError, configparser.Error, ElementTree.ParseError) as error:
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())[:300]}") from error
    return Document.of(str(path), parsed)


def _parse(text: str, suffix: str) -> Any:
    """Every value stays text, as YAML would not take 1e-05 for a number."""
    if suffix == ".xml":
        return {node.tag: node.findtext("data", node.text) for node in ElementTree.fromstring(text.strip())}
    if suffix == ".cfg":
        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
        parser.read_string("\n".join(line.strip() for line in text.splitlines()))
        return {key: value for section in parser.values() for key, value in section.items()}
    text = re.sub(r"(?m)^%YAML:.*", "", text).expandtabs(2)  # OpenCV's first line is not YAML
    return next(filter(None, yaml.load_all(text, _Loader)), None)


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise InputError(f"the table at line {node.start_mark.line + 1} has a key twice: keep one")
        return mapping


def _flat(value: Any, depth: int = 2) -> list[str]:
    if isinstance(value, str):
        return value.split()
    if not isinstance(value, list) or not depth or len(value) > MAX_NUMBERS:
        raise InputError("it is not a small matrix")
    return [word for each in value for word in _flat(each, depth - 1)]


def _plain(key: str) -> str:
    return key.strip().lower().replace("_", "")
