"""Files that appear whole or not at all.

A file is first written under a hidden name that ends in `.part`, and then renamed. Its writer
holds a lock on it. By that lock, another run can tell it from a part that a killed run left.
"""

import errno
import os
import re
import shutil
import stat
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import IO

from rgbconv_cli.errors import InputError
from rgbconv_cli.spelling import spell

if sys.platform != "win32":
    import fcntl

STDOUT = "-"
LONGEST_NAME = 255  # In bytes, on the usual file systems.

_LONGEST_NAME_IN_PART = LONGEST_NAME - len("..01234567.part")
_PART = r"(?s)\.(.+)\.[0-9a-f]{8}\.part"
_ABANDONED_AFTER_SECONDS = 60  # On Windows, which has no such locks.


@contextmanager
def writing(path: str, folder: str = "") -> Iterator[IO[bytes]]:
    """Give a seekable file, whose contents reach `path` if the block ends without an error.

    A relative path starts at `folder`.
    """
    try:
        with _through_stream(None) if path == STDOUT else _open(os.path.join(folder, path)) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = error.strerror or error
        if path == STDOUT:
            raise InputError(f"cannot write to stdout: {cause}") from None
        fix = f"Choose another place with {spell('output')}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            fix = f"Free some space, then add {spell('skip_existing', True)}."
        raise InputError(f"cannot write {path}: {cause}", fix) from None


def is_stream(path: str) -> bool:
    """Tell whether a path is a pipe, a device or an open descriptor, which is never replaced."""
    if not os.path.exists(path) or os.path.isdir(path):
        return False
    return not os.path.isfile(path) or path.startswith(("/dev/fd/", "/proc/self/fd/"))


def shortened(name: str, room: int) -> str:
    """Fit a name into `room` bytes. A checksum replaces the end of a longer one.

    >>> shortened("cat.jpg", 12), shortened("caterpillar.jpg", 12)[:4]
    ('cat.jpg', 'cat~')
    """
    encoded = os.fsencode(name)
    if len(encoded) <= room:
        return name
    checksum = f"~{zlib.crc32(encoded):08x}"
    return encoded[: room - len(checksum)].decode(errors="ignore") + checksum


def remove_abandoned_parts(folders: Iterable[str], final_paths: Iterable[str]) -> None:
    """Remove the parts in these folders that killed runs left in place of these files."""
    parts: dict[tuple[str, str], list[str]] = {}  # By folder and final name.
    for folder in folders:
        with suppress(OSError):
            for name in os.listdir(folder or os.curdir):
                if match := re.fullmatch(_PART, name):
                    parts.setdefault((folder, match[1]), []).append(os.path.join(folder, name))
    if not parts:
        return
    for folder, name in map(os.path.split, final_paths):
        for part in parts.pop((folder, shortened(name, _LONGEST_NAME_IN_PART)), ()):
            _remove_if_abandoned(part)


def _remove_if_abandoned(part: str) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            # An open file cannot be removed there, but it is closed just before it is renamed.
            if time.time() - os.path.getmtime(part) > _ABANDONED_AFTER_SECONDS:
                os.unlink(part)
        else:
            with open(part, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                os.unlink(part)


def _open(path: str) -> AbstractContextManager[IO[bytes]]:
    """Choose how to write to a path: a new file, a stream, a link, or a file that is replaced."""
    if not os.path.lexists(path):
        return _through_part(path, None)
    if is_stream(path):
        return _through_stream(path)
    target = os.path.realpath(path) if os.path.islink(path) else path
    try:
        replaced = os.stat(target)
    except FileNotFoundError:  # The path is a link to a file that is yet to be made.
        return _through_part(target, None)
    if not os.access(target, os.W_OK):  # Renaming would get round its protection.
        raise PermissionError(errno.EACCES, "it is read-only")
    return _through_part(target, replaced)


@contextmanager
def _through_part(path: str, replaced: os.stat_result | None) -> Iterator[IO[bytes]]:
    folder, name = os.path.split(path)
    hidden_name = f".{shortened(name, _LONGEST_NAME_IN_PART)}.{os.urandom(4).hex()}.part"
    part = os.path.join(folder, hidden_name)
    if folder and not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    try:
        with ExitStack() as lock:
            # The file that is replaced may be private, so the part starts out private too.
            with _create_locked(part, 0o600 if replaced else 0o666, lock) as file:
                if replaced and stat.S_ISREG(replaced.st_mode):
                    _copy_access_rights(path, replaced, part)
                yield file
            os.replace(part, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(part)
        raise


def _create_locked(part: str, mode: int, lock: ExitStack) -> IO[bytes]:
    """Create a file that stays locked until `lock` closes, even after the file itself has."""
    while True:
        file = open(part, "xb+", opener=lambda path, flags: os.open(path, flags, mode))  # noqa: SIM115
        if sys.platform != "win32":
            with suppress(OSError):  # Where nothing can be locked, no part is removed either.
                fcntl.flock(file, fcntl.LOCK_EX)
            lock.callback(os.close, os.dup(file.fileno()))
        if os.path.exists(part):
            return file
        file.close()  # Another run removed it before it was locked.


def _copy_access_rights(path: str, replaced: os.stat_result, part: str) -> None:
    """Copy the owner, group, mode and access lists, as far as this user and this disk allow."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(part, -1, replaced.st_gid)
        with suppress(OSError):
            os.chown(part, replaced.st_uid, -1)
    with suppress(OSError):
        shutil.copystat(path, part)
        if os.stat(part).st_gid != replaced.st_gid:  # The group's rights were meant for another.
            os.chmod(part, replaced.st_mode & (stat.S_IRWXU | stat.S_IRWXO))


@contextmanager
def _through_stream(path: str | None) -> Iterator[IO[bytes]]:
    """Collect the contents in a temporary file, and then copy them to a stream or to stdout."""
    import tempfile

    with tempfile.TemporaryFile() as file, ExitStack() as opened:
        yield file
        file.seek(0)
        stream = opened.enter_context(open(path, "ab")) if path else sys.stdout.buffer
        shutil.copyfileobj(file, stream)
        stream.flush()
