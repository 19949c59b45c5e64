"""Keeping a log file below a fixed size, by dropping its oldest lines."""

import os

MAX_LOG_BYTES = 1024 * 1024


def cap_log(path: str) -> None:
    """If the log is over its limit, keep only the newest half of that limit.

    The file is changed in place, so a process that has it open for appending can go on writing.
    It is cut last, so a reader never finds it empty, and a death in between loses no new line.
    """
    if os.path.getsize(path) <= MAX_LOG_BYTES:
        return
    with open(path, "r+b") as log:
        log.seek(-MAX_LOG_BYTES // 2, os.SEEK_END)
        newest = log.read(MAX_LOG_BYTES // 2)
        log.seek(0)
        log.write(b"[earlier output was dropped]\n" + newest)
        log.truncate()
