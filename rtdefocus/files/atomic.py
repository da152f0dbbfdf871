"""Writing a file so that a power cut leaves the old one or the new one, whole."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rtdefocus.core.errors import InputError


@contextmanager
def atomic_write(path: str | Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes `path`'s place when the block ends well. The umask applies to `mode`."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file; name a file")
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if draft.exists():
            draft.unlink()


def check_writable(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuses before long work a file that could not be written after it, or that is one of the work's `inputs`."""
    target = Path(path).resolve()
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")
    if any(Path(source).resolve() == target for source in inputs):
        raise InputError(f"writing {path} would replace an input: name another file")
