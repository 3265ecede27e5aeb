"""Files that appear whole or not at all.

A result is written under a hidden name and then renamed. Its writer holds a lock on it, by which
another run can tell it from one that a killed process left behind.
"""

import errno
import os
import re
import shutil
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import IO

from rgbconv_cli.errors import InputError

if sys.platform != "win32":
    import fcntl

STDOUT = "-"
LONGEST_NAME = 255  # In bytes, on the usual file systems.
LONGEST_IN_PART = LONGEST_NAME - len("..01234567.part")

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@contextmanager
def writing(path: str, folder: str = "") -> Iterator[IO[bytes]]:
    """A seekable file whose contents reach `path`, relative to `folder`, once all went well."""
    try:
        with _spooled(None) if path == STDOUT else _bound_for(os.path.join(folder, path)) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        if path == STDOUT:
            raise InputError(f"cannot write to stdout: {error.strerror or error}") from None
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise InputError(
            f"cannot write {path}: {error.strerror or error}",
            "Free some space, then add --skip-existing." if is_full else "Try another -o.",
        ) from None


def is_stream(path: str) -> bool:
    """A pipe, a device or an open descriptor: something to write into, and never to replace."""
    if not os.path.exists(path) or os.path.isdir(path):
        return False
    return not os.path.isfile(path) or path.startswith(("/dev/fd/", "/proc/self/fd/"))


def fitted(name: str, room: int) -> str:
    """`name` in at most `room` bytes: a checksum replaces the end of a longer one.

    >>> fitted("cat.jpg", 12), fitted("caterpillar.jpg", 12)[:4]
    ('cat.jpg', 'cat~')
    """
    encoded = os.fsencode(name)
    if len(encoded) <= room:
        return name
    return f"{encoded[: room - 9].decode(errors='ignore')}~{zlib.crc32(encoded):08x}"


def unfinished(folder: str) -> list[tuple[str, str]]:
    """The paths of a folder's unfinished files, each with its final name, perhaps cut."""
    try:
        matches = map(
            re.compile(r"(?s)\.(.+)\.[0-9a-f]{8}\.part").fullmatch, os.listdir(folder or os.curdir)
        )
    except OSError:
        return []
    return [(os.path.join(folder, match[0]), match[1]) for match in matches if match]


def remove_if_abandoned(part: str) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            # An open file cannot be removed there, but it is closed just before its renaming.
            if time.time() - os.path.getmtime(part) > 60:
                os.unlink(part)
        else:
            with open(part, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                os.unlink(part)


def _bound_for(path: str) -> AbstractContextManager[IO[bytes]]:
    if not os.path.lexists(path):
        return _staged(path, None)
    if is_stream(path):
        return _spooled(path)
    target = os.path.realpath(path) if os.path.islink(path) else path
    try:
        replaced = os.stat(target)
    except FileNotFoundError:  # A link to a file that is yet to be made.
        return _staged(target, None)
    if not os.access(target, os.W_OK):  # Renaming would get round its protection.
        raise PermissionError(errno.EACCES, "it is read-only")
    return _staged(target, replaced)


@contextmanager
def _staged(path: str, replaced: os.stat_result | None) -> Iterator[IO[bytes]]:
    folder, name = os.path.split(path)
    part = os.path.join(folder, f".{fitted(name, LONGEST_IN_PART)}.{os.urandom(4).hex()}.part")
    if folder and not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    try:
        with ExitStack() as lock:
            with _claimed(part, 0o600 if replaced else 0o666, lock) as file:
                if replaced and stat.S_ISREG(replaced.st_mode):
                    _copy_access(path, replaced, part)
                yield file
            os.replace(part, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(part)
        raise


def _claimed(part: str, mode: int, lock: ExitStack) -> IO[bytes]:
    """A new file, locked until `lock` closes: that is, also between closing and renaming it."""
    while True:
        file = open(part, "xb+", opener=lambda path, flags: os.open(path, flags, mode))  # noqa: SIM115
        if sys.platform != "win32":
            with suppress(OSError):  # Where nothing can be locked, nothing is swept either.
                fcntl.flock(file, fcntl.LOCK_EX)
            lock.callback(os.close, os.dup(file.fileno()))
        if os.path.exists(part):
            return file
        file.close()  # Another run swept it away before it was locked.


def _copy_access(path: str, replaced: os.stat_result, part: str) -> None:
    """Owner, group, mode and access lists, as far as this user and this disk allow."""
    if sys.platform != "win32":
        for owner, group in ((-1, replaced.st_gid), (replaced.st_uid, -1)):
            with suppress(OSError):
                os.chown(part, owner, group)
    with suppress(OSError):
        shutil.copystat(path, part)
        if os.stat(part).st_gid != replaced.st_gid:  # Its rights were meant for another group.
            os.chmod(part, replaced.st_mode & 0o707)


@contextmanager
def _spooled(path: str | None) -> Iterator[IO[bytes]]:
    import tempfile

    with tempfile.TemporaryFile() as file, ExitStack() as opened:
        yield file
        file.seek(0)
        stream = opened.enter_context(open(path, "ab")) if path else sys.stdout.buffer
        shutil.copyfileobj(file, stream)
        stream.flush()
