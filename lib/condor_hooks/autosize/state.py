"""The state file. It only spares rereading the history, so one that is damaged or of another scope is passed over."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from ..htcondor.site import Site
from ..jobs.outcome import State
from ..resources.usage import Quality
from ..sizing.past import Band, Past, Span
from ..sizing.pasts import OfKind
from ..sizing.run import JobId
from ..sizing.sample import Sample
from ..system.layout import write_atomically
from ..system.rights import as_owner_of
from .history import History

STATE_FILE = "condor-hooks-autosize.json"  # in SPOOL
_SCHEMA = 3
_COUNTS = ("finished", "resized", "rescued", "saved_gib_hours")


def save(history: History, path: Path) -> None:
    with history.pasts.lock:
        kinds = [
            {
                "key": key,
                **{name: getattr(known, name) for name in _COUNTS},
                "memory": _saved(known.memory),
                "disk": _saved(known.disk),
            }
            for key, known in history.pasts.kinds.items()
        ]
    marks = {"scope": history.scope, "bookmark": history.bookmark, "past_bookmark": sorted(history.past_bookmark)}
    saved = {"schema": _SCHEMA, **marks, "kinds": kinds}
    write_atomically(path, json.dumps(saved, separators=(",", ":"), default=lambda state: state.value).encode())


def _saved(past: Past) -> list[dict[str, object]]:
    return [
        {
            "spans": [(span.low, span.high) for span in past.spans if span.band is band],
            "stale_before": band.stale_before,
            "lost_bet": band.lost_bet,
            "samples": list(band.samples.items()),
        }
        for band in past.bands
    ]


def of_the_site(site: Site, scope: str | None = None) -> History:
    spool = site.get("SPOOL", "SCHEDD")
    with as_owner_of(spool):
        return load(Path(spool, STATE_FILE), scope)


def load(path: Path, scope: str | None = None) -> History:
    """With no scope, whatever the file's is."""
    try:
        saved = json.loads(path.read_bytes())
        if scope in (None, saved["scope"]):
            return {1: _of_schema_1, 2: _of_schema_2, _SCHEMA: _of_schema_3}[saved["schema"]](saved)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    return History(scope or "")


def _of_schema_2(saved: dict[str, Any]) -> History:
    """It had no bets, and no run's state. But only a job that succeeded has a figure for all of its run."""
    for band in (band for kind in saved["kinds"] for band in (*kind["memory"], *kind["disk"])):
        band["lost_bet"] = 0
        for _, values in band["samples"]:
            values += [_state_of(Quality(values[3])).value, 0]
    return _of_schema_3(saved)


def _state_of(quality: Quality) -> State:
    return State.REMOVED if quality in (Quality.AT_LEAST, Quality.STOPPED) else State.SUCCEEDED


def _of_schema_3(saved: dict[str, Any]) -> History:
    bookmark = None if saved["bookmark"] is None else _job_id(saved["bookmark"])
    history = History(saved["scope"], bookmark=bookmark, past_bookmark=set(map(_job_id, saved["past_bookmark"])))
    for kind in saved["kinds"]:
        history.pasts.kinds[_key(kind["key"])] = OfKind(_past(kind["memory"]), _past(kind["disk"]), *_counts(kind))
    return history


def _past(bands: list[dict[str, Any]]) -> Past:
    past = Past()
    for saved in bands:
        samples: dict[Hashable, Sample] = {_job_id(job): _sample(*values) for job, values in saved["samples"]}
        band = Band(samples, stale_before=_number(saved["stale_before"]), lost_bet=_number(saved["lost_bet"]))
        past.spans += [Span(_number(low), _number(high), band) for low, high in saved["spans"]]
    return past


def _sample(
    submitted: Any, requested: Any, used: Any, quality: Any, limit: Any, was_stopped: Any, *rest: Any
) -> Sample:
    queued_at, ended_at, seconds, input_size, state, lost_bet = rest
    return Sample(
        None if submitted is None else _number(submitted),
        _number(requested),
        _number(used),
        Quality(quality),
        _number(limit),
        bool(was_stopped),
        _number(queued_at),
        _number(ended_at),
        _number(seconds),
        None if input_size is None else _number(input_size),
        State(state),
        _number(lost_bet),
    )


def _of_schema_1(saved: dict[str, Any]) -> History:
    """It had a list of peaks and one lower bound for each kind, and of the submitters' requests only the largest."""
    history = History(saved["scope"], past_bookmark=set(map(_job_id, saved["past_bookmark"])))
    if saved["bookmark"] is not None:
        cluster, process = re.findall(r"\AClusterId == (\d+) && ProcId == (\d+)\Z", saved["bookmark"])[0]
        history.bookmark = _job_id([int(cluster), int(process)])
    for key, account in saved["accounts"]:
        known = history.pasts.kinds[_key(key)] = OfKind(Past(), Past(), *_counts(account))
        old = account["experience"]
        asked, seconds = _number(old["largest_original_mb"]), _number(old["mean_seconds"])
        figures = [(_number(peak), Quality.EXACT) for peak in old["peaks_mb"]]
        if old["bound_mb"]:
            place = max(len(figures) - int(old["peaks_since_bound"]), 0)
            figures.insert(place, (_number(old["bound_mb"]), Quality.AT_LEAST))
        for number, (mb, quality) in enumerate(figures):
            has_run_out = mb >= asked and known.rescued > 0
            sample = Sample(
                asked or None, asked, mb, quality, 0, has_run_out, 0, 0, seconds, None, _state_of(quality), 0
            )
            known.memory.learn((0, number), sample)
    return history


def _counts(saved: dict[str, Any]) -> tuple[int, int, int, float]:
    saving = saved["saved_gib_hours"]  # it is negative where requests were raised
    finished, resized, rescued = (int(_number(saved[name])) for name in _COUNTS[:3])
    return finished, resized, rescued, math.copysign(_number(abs(saving)), saving)


def _key(saved: list[Any]) -> tuple[str, str, str]:
    owner, attribute, step = map(str, saved)
    return owner, attribute, step


def _job_id(saved: list[Any]) -> JobId:
    cluster, process = saved
    return int(_number(cluster)), int(_number(process))


def _number(value: Any) -> float:
    if not 0 <= value < 1e15:
        raise ValueError(value)
    return float(value)
