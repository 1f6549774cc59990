"""Field names and dotted paths. `*` is every list item or key, and a field literally named `a.b` wins over the path."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec

ABSENT: Any = msgspec.UNSET


def resolve(name: str, columns: Collection[str]) -> str:
    """The column that a name means: itself, else the one column that differs from it only in letter case."""
    if name in columns:
        return name
    alike = [column for column in columns if column.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def steps(value: Any, path: str) -> list[tuple[Any, str | None]]:
    """The keys or indices of `value` that the path enters, each with what is left of the path."""
    if type(value) is dict:
        if path in value:
            return [(path, None)]
        head = path
        while "." in head:
            head = head.rpartition(".")[0]
            if head in value:
                return [(head, path[len(head) + 1 :])]
    elif type(value) is not list:
        return []
    head, dot, rest = path.partition(".")
    if head != "*":
        return []
    return [(key, rest if dot else None) for key in (value if type(value) is dict else range(len(value)))]


def slots(value: Any, path: str) -> Iterator[tuple[Any, Any]]:
    """Each (container, key) that the path names."""
    for key, rest in steps(value, path):
        if rest is None:
            yield value, key
        else:
            yield from slots(value[key], rest)


def get(value: Any, path: str) -> Any:
    """The value at the path, a list of them if it has a `*`, or ABSENT."""
    if path in value:
        return value[path]
    found = [container[key] for container, key in slots(value, path)]
    if not found:
        return ABSENT
    return found if "*" in path.split(".") else found[0]


def column(records: Sequence[dict[str, Any]], path: str) -> list[Any]:
    if "." in path or path == "*":
        return [get(record, path) for record in records]
    return [record.get(path, ABSENT) for record in records]


def drop(records: Sequence[dict[str, Any]], path: str) -> None:
    """Remove the path from each record, in place."""
    if "." in path or path == "*":
        for record in records:
            for container, key in reversed(list(slots(record, path))):
                del container[key]
    else:
        for record in records:
            record.pop(path, None)


def keep(value: Any, paths: Sequence[str]) -> Any:
    """Only what the paths name, in its place; ABSENT if they name nothing."""
    rests: dict[Any, list[Any]] = {}
    for path in paths:
        for key, rest in steps(value, path):
            rests.setdefault(key, []).append(rest)
    kept = {key: value[key] if None in inner else keep(value[key], inner) for key, inner in rests.items()}
    kept = {key: inner for key, inner in kept.items() if inner is not ABSENT}
    if not kept:
        return ABSENT
    return kept if type(value) is dict else [kept.get(index, {}) for index in range(len(value))]


def matches(pattern: str, path: str) -> bool:
    """Whether a pattern, which may hold `*`, names this path."""
    wanted, parts = pattern.split("."), path.split(".")
    return len(wanted) == len(parts) and all(want in ("*", part) for want, part in zip(wanted, parts))
