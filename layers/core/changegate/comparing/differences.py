"""How two paired records differ, given their values in canonical form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Context, Decimal
from itertools import compress, count
from operator import ne
from typing import Any

from changegate.comparing.request import Question
from changegate.comparing.side import Cells, Side
from changegate.equality import paths
from changegate.equality.fingerprint import composed
from changegate.equality.paths import ABSENT
from changegate.equality.types import spelled
from changegate.equality.values import compose, decode_canonical, encode_sorted, map_text

Trail = tuple[str, ...]
# For each differing path: the pairs that differ there, as (index, source value, target value).
Differences = dict[Trail, list[tuple[int, Any, Any]]]
_EXACT = Context(prec=1000, traps=[])
_NUMBERS = (int, float, Decimal)


class Judge:
    def __init__(self, question: Question, source: Side, target: Side, columns: tuple[str, ...] | None) -> None:
        self._lenient, self._spells = source.lenient, (source.spells, target.spells)
        self._text_only = all(
            side.nature.untyped and not side.rules.types and not side.rules.null_values for side in (source, target)
        )
        self._untyped = source.nature.untyped, target.nature.untyped
        self._instants = [path for path, kind in source.rules.types if kind.startswith("date")]
        self._tolerance = {
            paths.resolve(path, columns or ()): (Decimal(repr(limit.abs)), Decimal(repr(limit.rel)))
            for path, limit in question.tolerance.items()
        }

    def differences(self, source: Cells, target: Cells, pairs: int) -> Differences:
        found: Differences = {}
        absent = [ABSENT] * pairs
        for name in dict.fromkeys([*source, *target]):
            ours, theirs = source.get(name, absent), target.get(name, absent)
            suspects = self._suspects(ours, theirs)
            if self._text_only and not self._tolerance and name in source and name in target:
                a, b = list(map(ours.__getitem__, suspects)), list(map(theirs.__getitem__, suspects))
                differing = list(compress(zip(suspects, a, b), map(ne, map(compose, a), map(compose, b))))
                found |= {(name,): differing} if differing else {}
                continue
            for n in suspects:
                for trail, a, b in self._walk(map_text(ours[n], compose), map_text(theirs[n], compose), (name,)):
                    found.setdefault(trail, []).append((n, a, b))
        return found

    def _suspects(self, ours: Sequence[Any], theirs: Sequence[Any]) -> list[int]:
        """Every pair that is not plainly the same. To Python true equals 1, so its word is enough only for the rest."""
        if not self._text_only:
            kinds = set(map(type, ours)) | set(map(type, theirs))
            if kinds & {dict, list} or (bool in kinds and kinds.intersection(_NUMBERS)) or {float, Decimal} <= kinds:
                ours, theirs = ([v is not ABSENT and encode_sorted(v) for v in side] for side in (ours, theirs))
        return [] if tuple(ours) == tuple(theirs) else list(compress(count(), map(ne, ours, theirs)))

    def _walk(self, a: Any, b: Any, trail: Trail) -> Iterator[tuple[Trail, Any, Any]]:
        """The deepest object paths that differ. Lists differ as a whole."""
        if type(a) is dict and type(b) is dict:
            for key in {**a, **b}:
                yield from self._walk(a.get(key, ABSENT), b.get(key, ABSENT), (*trail, key))
        elif not self.same(a, b, trail):
            yield trail, a, b

    def same(self, a: Any, b: Any, trail: Trail) -> bool:
        if self._lenient and len(trail) == 1:
            if _is_blank(a) or _is_blank(b):
                return _is_blank(a) and _is_blank(b)
            if self._spells[0] and type(a) is str and type(b) is not str:
                a = _read_cell(a)
            elif self._spells[1] and type(b) is str and type(a) is not str:
                b = _read_cell(b)
        if type(a) is not type(b):
            return self._is_within_tolerance(a, b, trail)
        if type(a) is list:
            return len(a) == len(b) and all(self.same(x, y, (*trail, "*")) for x, y in zip(a, b))
        if type(a) is dict:
            return a.keys() == b.keys() and all(self.same(a[key], b[key], (*trail, key)) for key in a)
        return bool(a == b) or self._is_within_tolerance(a, b, trail)

    def _is_within_tolerance(self, a: Any, b: Any, trail: Trail) -> bool:
        if not self._tolerance:
            return False
        path = ".".join(trail)
        limit = self._tolerance.get(path) or next(
            (v for p, v in self._tolerance.items() if paths.matches(p, path)), None
        )
        if limit is None:
            return False
        if type(a) is str and type(b) is str and any(paths.matches(pattern, path) for pattern in self._instants):
            with suppress(ValueError, TypeError):
                return abs((datetime.fromisoformat(a) - datetime.fromisoformat(b)).total_seconds()) <= limit[0]
            return False
        a, b = (spelled(v) if untyped and type(v) is str else v for v, untyped in zip((a, b), self._untyped))
        if type(a) not in _NUMBERS or type(b) not in _NUMBERS:
            return False
        x, y = Decimal(str(a)), Decimal(str(b))
        allowed = max(limit[0], _EXACT.multiply(limit[1], max(x.copy_abs(), y.copy_abs())))
        return _EXACT.subtract(x, y).copy_abs() <= allowed


def _is_blank(value: Any) -> bool:
    return value is None or value is ABSENT or value == ""


def _read_cell(cell: str) -> Any:
    """The value that a cell spells, which may be a list or an object written as JSON."""
    if cell.startswith(("[", "{")):
        with suppress(ValueError, ArithmeticError, RecursionError):
            return decode_canonical(composed([cell.encode()]))[0]
    return spelled(cell)
