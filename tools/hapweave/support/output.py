"""Outputs that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hapweave.support.errors import UsageError

_INDEXES = (".csi", ".tbi", ".bai", ".crai", ".fai")


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raise if an output is one of the inputs or their indexes, by any name or link."""
    names = [Path(f"{path}{ending}") for path in inputs if path is not None for ending in ("", *_INDEXES)]
    sources = {file_identity(path) for path in names if os.path.exists(path)}
    for output in outputs:
        if output is not None and output.exists() and file_identity(output) in sources:
            raise UsageError(f"{output} is an input as well as an output. Choose another output name.")


def file_identity(path: Path) -> tuple[int, int]:
    """What all the names and links of one file share."""
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, and rename it to `path` if the block succeeds."""
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise UsageError(f"{path} is not a regular file. Give the name of a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        yield partial
        os.replace(partial, path)
    except OSError as error:
        if error.filename is None or Path(error.filename) == partial:
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
