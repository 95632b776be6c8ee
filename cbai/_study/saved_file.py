"""A saved study's file: versioned, checksummed, replaced in one step, never overwritten blind."""

import glob
import hashlib
import json
import os
import secrets
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cbai._checks import InputError, as_path
from cbai._study.saved_format import VERSION, decode, encode
from cbai._study.state import State

FORMAT = "cbai-study"
MOST_BYTES = 500_000_000
_MOST_SECONDS = 60  # of waiting for another save


def _checksum(study: Any) -> str:
    canonical = json.dumps(study, sort_keys=True, separators=(",", ":"))
    return _digest(canonical.encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _remembering_file(state: State, path: Path, content: bytes) -> State:
    return state._replace(on_disk={**state.on_disk, str(path): _digest(content)})


def _require_moderate_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{path.name}: {size / 1e6:,.0f} MB is past a saved study's limit of "
            f"{MOST_BYTES // 10**6} MB"
        )


def write_study(path: Any, state: State) -> State:
    """Write beside the target, then rename: a kill or a full disk leaves the earlier file whole."""
    target = as_path(path).resolve()
    study = encode(state)
    if not target.parent.is_dir() or target.is_dir():
        raise InputError(f"path must name a file in a folder that exists; got {str(path)!r}")
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(study), "study": study}
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    content = f"{text}\n".encode()
    _require_moderate_size(target, len(content))
    # The check and the renaming must be one step, or two saves at once could both pass the check.
    # Its mode lets everyone who shares the folder take the lock.
    lock_path = target.with_name(f".{target.name[:100]}.lock")
    lock = FileLock(lock_path, timeout=_MOST_SECONDS, mode=0o666)
    try:
        with lock:
            _require_own_file(target, state, content)
            _replace(target, content)
    except Timeout:
        raise InputError(
            f"{target.name} was not saved: another process has held its lock for {_MOST_SECONDS} s"
        ) from None
    return _remembering_file(state, target, content)


def _replace(target: Path, content: bytes) -> None:
    stem = f".{target.name[:100]}."
    draft = target.with_name(f"{stem}{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # There may be no earlier file, and some shares have no modes.
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()
    any_draft = glob.escape(stem) + "[0-9a-f]" * 8 + ".tmp"
    with suppress(OSError):
        for left_by_a_kill in target.parent.glob(any_draft):
            left_by_a_kill.unlink()


def _require_own_file(target: Path, state: State, content: bytes) -> None:
    """Refuse to drop samples that this study has never seen."""
    if not target.exists():
        return
    found = target.read_bytes()
    if found == content:
        return
    if str(target) not in state.on_disk:
        if f'"{FORMAT}"'.encode() in found:
            raise InputError(
                f"{target.name} holds a study that this one was not loaded from, and saving would "
                "drop it. To go on with it, open it with Study.load. To begin anew, delete the "
                "file or save under another name"
            )
    elif _digest(found) != state.on_disk[str(target)]:
        raise InputError(
            f"{target.name} has changed since this study loaded or saved it, and saving would drop "
            "what was added there. Load it again and tell your rows to that study, or save this "
            "one under another name"
        )


def read_study(path: Any) -> State:
    source = as_path(path)
    try:
        size = source.stat().st_size
        _require_moderate_size(source, size)
        with source.open("rb") as file:
            content = file.read(size or MOST_BYTES)  # A pipe has no size.
    except OSError as error:
        raise InputError(f"path: cannot read {str(path)!r}: {error.strerror}") from error
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise InputError(f"{source.name} is cut short, or is not a saved study: not JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{source.name} is not a study saved by cbai")
    version = document.get("version")
    if type(version) is not int or not 1 <= version <= VERSION:
        newer = type(version) is int and version > VERSION
        cause = "it is from a newer release, so upgrade cbai" if newer else "the file is damaged"
        raise InputError(
            f"{source.name} has format version {version!r}, and this cbai reads up to {VERSION}; "
            f"{cause}"
        )
    if document.get("sha256") != _checksum(document.get("study")):
        raise InputError(f"{source.name} was edited or damaged after it was saved: bad checksum")
    try:
        state = decode(document["study"], version)
    except (LookupError, TypeError, ValueError, OverflowError, zlib.error) as error:
        raise InputError(f"{source.name} is damaged: {error!r}") from None
    return _remembering_file(state, source.resolve(), content)
