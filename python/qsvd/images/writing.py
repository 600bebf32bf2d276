"""Atomic file writes, through a temporary file that is renamed on success."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def require_writable(path: Path) -> None:
    """Raise OSError if ``path`` is read-only, or if no file can be created in its directory."""
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "The file is read-only", os.fspath(path))
    if path.is_file() or not path.exists():
        probe_path = _make_temporary_path(path.resolve())
        try:
            probe_path.touch(exist_ok=False)
        except OSError as error:
            reason = f"Its directory cannot be written to ({error.strerror}). Choose another path"
            raise OSError(error.errno, reason, os.fspath(path)) from error
        probe_path.unlink()


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a temporary file that replaces ``path`` if the ``with`` block raises no exception."""
    # Write directly to a device or a pipe, which must not be replaced by a regular file.
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as file:
            yield file
        return
    output_path = Path(path).resolve()
    temporary_path = _make_temporary_path(output_path)
    try:
        with temporary_path.open("xb") as file:
            if output_path.exists():
                shutil.copymode(output_path, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(output_path)
    except OSError as error:
        if error.filename not in (None, os.fspath(temporary_path)):
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def _make_temporary_path(output_path: Path) -> Path:
    return output_path.with_name(f".qsvd-{secrets.token_hex(6)}.partial")
