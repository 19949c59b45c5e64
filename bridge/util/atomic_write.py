"""Writing a file atomically, so that a crash never leaves half of it."""

import fcntl
import os
from collections.abc import Iterable
from contextlib import suppress


def write_whole(
    path: str, data: bytes | Iterable[bytes], mode: int = 0o600, durable: bool = True
) -> None:
    """Replace the file at `path` with `data`, and create its folder if necessary.

    Readers see the old file or the new one, never a part. With `durable`, the data is on disk
    when this returns.
    """
    os.makedirs(os.path.dirname(path), exist_ok=True)
    write_in_existing_folder(path, data, mode, durable)


def write_in_existing_folder(
    path: str, data: bytes | Iterable[bytes], mode: int = 0o600, durable: bool = True
) -> None:
    """Like `write_whole`, but a folder that has been moved or deleted is not brought back."""
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            if durable:
                file.flush()
                force_to_disk(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        with suppress(OSError):
            os.unlink(draft)
        raise OSError(error.errno, error.strerror, path) from None


def force_to_disk(descriptor: int) -> None:
    """On macOS `fsync` stops at the drive's cache, and only `F_FULLFSYNC` empties that."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # some file systems refuse it
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)
