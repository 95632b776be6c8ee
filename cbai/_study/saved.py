"""The saved-study file: versioned JSON with a checksum, replaced in one step."""

import base64
import hashlib
import json
import os
import secrets
import shutil
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cbai._checks import InputError, error_rate, finite_array
from cbai._model.problem import Problem
from cbai._study.evidence import Round
from cbai._study.moments import COUNT, FIELDS
from cbai._study.retold import Batch

FORMAT, VERSION = "cbai-study", 1


class Contents(NamedTuple):
    problem: Problem
    delta: float
    rounds: tuple[Round, ...]  # the last is the open one, which may be empty
    planned: np.ndarray
    batches: tuple[Batch, ...]
    seed: int | None


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file's path; got {path!r}")
    return Path(path).expanduser()


def _checksum(study: Any) -> str:
    canonical = json.dumps(study, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _encode_label(label: Any) -> Any:
    if type(label) is tuple:
        return [_encode_label(part) for part in label]
    if type(label) is float and not np.isfinite(label):
        return {"float": repr(label)}
    if label is not None and type(label) not in (str, int, float, bool):
        raise InputError(
            f"the label {label!r} is a {type(label).__name__}, and would not come back as one; "
            "a saved study's labels must be strings, numbers, booleans or tuples of them"
        )
    return label


def _decode_label(label: Any) -> Any:
    if isinstance(label, dict):
        return float(label["float"])
    return tuple(map(_decode_label, label)) if isinstance(label, list) else label


def _encode(contents: Contents) -> dict[str, Any]:
    problem = contents.problem
    planned = np.flatnonzero(contents.planned)
    arguments = problem._arguments() | {
        "arms": _encode_label(problem.arms),
        "covariates": _encode_label(problem.covariates),
        "features": None if problem.features is None else problem.features.tolist(),
        "design": None if problem.design.all() else problem.design.tolist(),
        "sigma": {metric: sd.tolist() for metric, sd in (problem.sigma or {}).items()},
    }
    return {
        "problem": arguments,
        "delta": contents.delta,
        "rounds": [{"pairs": p.tolist(), "moments": m.tolist()} for p, m in contents.rounds],
        "plan": {"pairs": planned.tolist(), "n": contents.planned[planned].tolist()},
        "files": [
            {
                "place": place,
                "name": name,
                "rows": base64.b64encode(zlib.compress(rows.astype("<u8").tobytes(), 1)).decode(),
            }
            for place, name, rows in contents.batches
        ],
        "seed": None if contents.seed is None else str(contents.seed),
    }


def _decode_pairs(problem: Problem, listed: Any) -> np.ndarray:
    pairs = np.array(listed, np.int64)
    if (np.diff(pairs) <= 0).any() or not np.isin(pairs, problem._geometry.design).all():
        raise InputError("it lists pairs that are repeated or outside the design")
    return pairs


def _decode(study: dict[str, Any]) -> Contents:
    labels = {name: _decode_label(study["problem"][name]) for name in ("arms", "covariates")}
    problem = Problem(**study["problem"] | labels)
    rounds = []
    for entry in study["rounds"]:
        pairs = _decode_pairs(problem, entry["pairs"])
        shape = (len(pairs), len(problem.metrics), len(FIELDS))
        moments = np.array(entry["moments"], float).reshape(shape)
        if not np.isfinite(moments).all() or (moments[..., COUNT] < 1).any():
            raise InputError("a round holds impossible numbers")
        rounds.append(Round(pairs, moments))
    planned = np.zeros(problem._n_pairs, np.int64)
    planned[_decode_pairs(problem, study["plan"]["pairs"])] = finite_array("n", study["plan"]["n"])
    batches = []
    for entry in study["files"]:
        rows = np.frombuffer(zlib.decompress(base64.b64decode(entry["rows"])), "<u8")
        batches.append(Batch(entry["place"], entry["name"], rows.astype(np.uint64)))
    seed = None if study["seed"] is None else int(study["seed"])
    ordered = (*rounds[:-1], rounds[-1])
    return Contents(problem, error_rate(study["delta"]), ordered, planned, tuple(batches), seed)


def write_study(path: Any, contents: Contents) -> None:
    """Write beside the target, then rename: a kill or a full disk leaves the earlier file whole."""
    target, study = as_path(path).resolve(), _encode(contents)
    if not target.parent.is_dir() or target.is_dir():
        raise InputError(f"path must name a file in a folder that exists; got {str(path)!r}")
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(study), "study": study}
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("x", encoding="ascii") as file:
            file.write(json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n")
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read_study(path: Any) -> Contents:
    source = as_path(path)
    try:
        document = json.loads(source.read_bytes())
    except OSError as error:
        raise InputError(f"path: cannot read {str(path)!r}: {error.strerror}") from error
    except (ValueError, RecursionError):
        raise InputError(f"{source.name} is cut short, or is not a saved study: not JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{source.name} is not a study saved by cbai")
    version = document.get("version")
    if type(version) is not int or version != VERSION:
        newer = type(version) is int and version > VERSION
        raise InputError(
            f"{source.name} has format version {version!r}, and this cbai reads version {VERSION}; "
            + ("it is from a newer release, so upgrade cbai" if newer else "the file is damaged")
        )
    if document.get("sha256") != _checksum(document.get("study")):
        raise InputError(f"{source.name} was edited or damaged after it was saved: bad checksum")
    try:
        return _decode(document["study"])
    except (LookupError, TypeError, ValueError, OverflowError, zlib.error) as error:
        raise InputError(f"{source.name} is damaged: {error!r}") from None
