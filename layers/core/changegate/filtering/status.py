"""What an operator wants to know of a collection."""

from datetime import UTC, datetime
from typing import Any

from changegate import limits
from changegate.filtering import runs
from changegate.ports import Ports
from changegate.snapshot.collection import Collection, master_keys


def status(ports: Ports, master_key: str | None = None) -> dict[str, Any]:
    """One collection, or all of them under `collections`. An unknown one is simply empty."""
    if master_key is not None:
        return _describe(ports, master_key)
    described = ports.each(lambda name: _describe(ports, name), master_keys(ports))
    return {"collections": [one for one in described if one["records"] or one["undeliveredBytes"] or one["runs"]]}


def _describe(ports: Ports, master_key: str) -> dict[str, Any]:
    collection, now_us = Collection(ports, master_key), ports.clock.now_us()
    collection.read()
    head = collection.head.at(now_us)
    unclosed = [
        {
            "runId": run_id,
            "status": "OPEN" if now_us < began_us + limits.RUN_OPEN_US else "EXPIRED",
            "at": _time(began_us),
            "seen": run.seen,
            "totalCount": run.total,
        }
        for run_id, began_us in reversed(head.open_runs)
        if (run := runs.read(collection, run_id))
    ]
    closed = [
        {"runId": note.run_id, "status": note.status, "at": _time(note.at_us)}
        | {name: getattr(note, name) for name in ("created", "updated", "deleted", "unchanged")}
        for note in head.recent
    ]
    return {
        "masterKey": master_key,
        "records": head.count,
        "idField": list(head.id_fields),
        "expiresAt": head.expires_us and _time(head.expires_us),
        "locked": bool((lease := head.rival("", now_us)) and lease.exclusive),
        "undeliveredBytes": sum(owed.end - owed.start for owed in head.owed),
        "runs": unclosed + closed,
    }


def _time(moment_us: int) -> str:
    return datetime.fromtimestamp(moment_us // limits.SECOND_US, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
