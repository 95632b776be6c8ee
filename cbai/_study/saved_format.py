"""The saved study's format: a state as plain JSON values, and the migrations from earlier ones."""

import base64
import warnings
import zlib
from typing import Any

import numpy as np

from cbai._checks import InputError, error_rate, spending_limit, whole_number
from cbai._model.geometry import UncentredFeatures
from cbai._model.model import Samples
from cbai._model.problem import Problem, arguments_of
from cbai._rounds.moments import COUNT, Round, added
from cbai._rounds.rounds import Rounds
from cbai._study.logs import Digests, Key, Log, log_of
from cbai._study.missing_rows import Arrivals
from cbai._study.state import OpenWindows, State, new_state

VERSION = 4
_BY_COVARIATE = ("constraints", "available", "horizon")
_LABELS = ("arms", "covariates", "control")


def _pack(array: Any, kind: str) -> str:
    return base64.b64encode(np.asarray(array, kind).tobytes()).decode()


def _unpack(text: str, kind: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), kind).astype(kind[1:])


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
    if isinstance(label, list):
        return tuple(_decode_label(part) for part in label)
    return label


def _encode_problem(problem: Problem) -> dict[str, Any]:
    given = arguments_of(problem)
    for name in _LABELS:
        given[name] = _encode_label(given[name])
    for name in _BY_COVARIATE:  # JSON's keys are strings, and labels need not be.
        if isinstance(given[name], dict):
            given[name] = {"items": _encode_label(tuple(given[name].items()))}
    for name in ("features", "design", "cost"):
        if given[name] is not None:
            given[name] = given[name].tolist()
    given["sigma"] = {metric: sd.tolist() for metric, sd in given["sigma"].items()}
    return given


def _decode_problem(saved: dict[str, Any]) -> Problem:
    given = {**saved}
    for name in _LABELS:
        given[name] = _decode_label(given[name])
    for name in _BY_COVARIATE:
        if isinstance(given.get(name), dict):
            given[name] = dict(_decode_label(given[name]["items"]))
    try:
        return Problem(**given)
    except UncentredFeatures as error:  # Only format 1 can hold these.
        warnings.warn(f"the study opens whole, but without its {error}", stacklevel=5)
        given.update(features=None, design=None)
        return Problem(**given)


def _encode_round(saved: Round) -> dict[str, Any]:
    moments = _pack(saved.moments.transpose(1, 2, 0), "<f8")
    return {"pairs": saved.pairs.tolist(), "moments": moments, "period": saved.period}


def _decode_pairs(listed: Any, n_pairs: int) -> np.ndarray:
    pairs = np.array(listed, np.int64)
    steps = np.diff(pairs, prepend=-1, append=n_pairs)
    if (steps <= 0).any():
        raise InputError("it lists pairs that are repeated or outside the problem")
    return pairs


def _decode_round(saved: dict[str, Any], n_pairs: int, n_channels: int) -> Round:
    pairs = _decode_pairs(saved["pairs"], n_pairs)
    moments = _unpack(saved["moments"], "<f8").reshape(len(pairs), n_channels, 7)
    if not np.isfinite(moments).all() or (moments[:, 0, COUNT] < 1).any():
        raise InputError("a round holds impossible numbers")
    return Round(pairs, moments.transpose(2, 0, 1), saved["period"])


def _encode_log(log: Log) -> dict[str, Any]:
    digests = np.array([log.digest, log.outcomes, *log.ends], np.uint64)
    return {"name": log.name, "key": log.key, "rows": log.rows, "digests": _pack(digests, "<u8")}


def _decode_log(saved: dict[str, Any]) -> Log:
    digest, outcomes, *ends = _unpack(saved["digests"], "<u8").tolist()
    return Log(
        name=saved["name"],
        key=saved["key"],
        rows=saved["rows"],
        digest=digest,
        outcomes=outcomes,
        ends=tuple(ends),
    )


def encode(state: State) -> dict[str, Any]:
    rounds = state.rounds
    held = rounds.all_held()
    planned = np.flatnonzero(rounds.planned)
    told = np.flatnonzero(rounds.open[COUNT, :, 0])
    every_round = (*rounds.ledger.rounds, Round(told, rounds.open[:, told]))
    return {
        "problem": _encode_problem(state.problem),
        "delta": state.delta,
        "budget": None if rounds.budget == np.inf else rounds.budget,
        "withdrawn": state.withdrawn,
        "rounds": [_encode_round(each) for each in every_round],
        "held": [_pack(held.pairs, "<i8"), _pack(held.values, "<f8"), _pack(held.items, "<i8")],
        "plan": {"pairs": planned.tolist(), "n": rounds.planned[planned].tolist()},
        "logs": [_encode_log(log) for log in state.logs],
        "units": _pack(state.units, "<i8"),
        "users": _pack(state.users, "<i8"),
        "pair_ids": _pack(state.pair_ids, "<i8"),
        "arrivals": _pack(state.arrivals, "<f8"),
        "unit_rule": state.unit_rule,
        "open_windows": state.open_windows,
        "notes": state.notes,
        "doubts": state.lasting_reasons,
        "summaries": state.summaries,
        "seed": None if state.seed is None else str(state.seed),
        "missing": state.missing,
    }


def decode(study: dict[str, Any], version: int) -> State:
    if version == 1:
        study = _from_format_1(study)
    problem = _decode_problem(study["problem"])
    delta = error_rate(study["delta"])
    withdrawn = whole_number("withdrawn", study["withdrawn"], least=0)
    state = new_state(problem, delta, spending_limit(study["budget"]), withdrawn)
    if version < 3:  # What format 3 added starts as in a new study.
        study = encode(state) | {"notes": {}} | study
    if version < 4:
        added_in_4 = {"logs": _logs_of_format_3(study), "users": ""}
        study = study | _notes_of_format_3(study["notes"]) | added_in_4
    _restore_rounds(state.rounds, study)
    arrivals = _unpack(study["arrivals"], "<f8").reshape(3, state.rounds.model.n_pairs)
    return state._replace(
        logs=tuple(_decode_log(log) for log in study["logs"]),
        units=_unpack(study["units"], "<i8"),
        users=_unpack(study["users"], "<i8"),
        pair_ids=_unpack(study["pair_ids"], "<i8"),
        arrivals=Arrivals(*arrivals),
        unit_rule=study["unit_rule"],
        open_windows=OpenWindows(*study["open_windows"]) if study["open_windows"] else None,
        notes=tuple(study["notes"]),
        lasting_reasons=tuple(study["doubts"]),
        summaries=bool(study["summaries"]),
        seed=None if study["seed"] is None else int(study["seed"]),
        missing=tuple(tuple(piece) for piece in study["missing"]),
    )


def _restore_rounds(rounds: Rounds, study: dict[str, Any]) -> None:
    """Give a new study's `rounds` the saved samples and plan."""
    _, n_pairs, n_channels = rounds.ledger.totals.shape
    n_metrics = len(rounds.model.metrics)
    *closed, still_open = study["rounds"]
    finished = [_decode_round(saved, n_pairs, n_channels) for saved in closed]
    rounds.ledger = rounds.ledger.plus(*finished)
    rounds.open = added(rounds.open, _decode_round(still_open, n_pairs, n_metrics))

    packed_pairs, packed_values, packed_items = study["held"]
    pairs = _unpack(packed_pairs, "<i8")
    values = _unpack(packed_values, "<f8").reshape(len(pairs), n_metrics)
    items = _unpack(packed_items, "<i8")
    rounds.tell(Samples(pairs, values, items))

    planned = _decode_pairs(study["plan"]["pairs"], n_pairs)
    rounds.planned[planned] = study["plan"]["n"]


def _notes_of_format_3(by_kind: dict[str, str]) -> dict[str, Any]:
    """Its warnings become notes or, where they void the guarantee, reasons to withhold."""
    notes = []
    reasons = []
    open_windows = None
    for kind, warning in by_kind.items():
        text = warning.removeprefix("WARNING: ")
        if kind in ("items", "overlap"):
            reasons.append(f"{text} This study cannot be mended: tell the right rows to a new one.")
        elif kind == "window":
            open_windows = (None, text)
        elif kind not in ("shares", "open items"):  # The counts and held samples show these two.
            notes.append(text)
    return {"notes": notes, "doubts": reasons, "open_windows": open_windows}


def _logs_of_format_3(study: dict[str, Any]) -> list[dict[str, Any]]:
    """It has a fingerprint of each row that a file added, for each time that the file was told."""
    has_labels = study["units"] or any(old["period"] is not None for old in study["rounds"])
    key: Key | None = None if has_labels else "name"
    names: dict[str, str] = {}
    so_far: dict[str, np.ndarray] = {}
    logs = []
    for file in study["files"]:
        place = file["place"]
        added_rows = _unpack(file["rows"], "<u8")
        earlier = so_far.get(place, added_rows[:0])
        so_far[place] = np.concatenate([earlier, added_rows])
        digests = Digests(so_far[place])
        if place not in names:  # Files in two folders may have one name.
            is_taken = file["name"] in names.values()
            names[place] = f"{file['name']} ({len(names) + 1})" if is_taken else file["name"]
        if len(earlier):
            logs.append(log_of(names[place], key, digests, digests, start=len(earlier)))
        logs.append(log_of(names[place], key, digests, digests))
    return [_encode_log(log) for log in logs]


def _from_format_1(study: dict[str, Any]) -> dict[str, Any]:
    """It has moments as nested lists, fingerprints compressed, and none of the later questions."""
    rounds = []
    for old in study["rounds"]:
        rounds.append(old | {"moments": _pack(old["moments"], "<f8"), "period": None})
    files = []
    for file in study["files"]:
        fingerprints = zlib.decompress(base64.b64decode(file["rows"]))
        files.append(file | {"rows": base64.b64encode(fingerprints)})
    return study | {
        "problem": study["problem"] | {"control": None, "available": None},
        "delta": max(study["delta"], 1e-300),
        "budget": None,
        "withdrawn": 0,
        "rounds": rounds,
        "held": ["", "", ""],
        "files": files,
        "units": "",
        "summaries": False,
        "missing": [],
    }
