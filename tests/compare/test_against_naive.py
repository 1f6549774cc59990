"""The bulk path, held to a comparison that looks at every pair and shares no code with it."""

import random
import re
from fractions import Fraction
from unicodedata import normalize

import pytest

from changegate.comparing.service import compare
from changegate.files import reader
from changegate.local.blobs import address_of
from tests.support.files import FORMATS, cell_of, write

NOTHING = object()
POOLS = {
    "text": ["a", "A", " a ", "é", "e\u0301", "ß", "SS", "1", "1.0", "NULL", 'x,"y"\nz', "true", None],
    "amount": [1.0, 1.5, 1.51, 2.0, -0.25, 1e-7, None],
    "count": [0, 1, 2, 123456789012, None],
    "flag": [True, False, None],
}
MIXED = [0, False, "", "0", [1, 2], [2, 1], [1.0, 2], {"a": 1, "b": "X"}, {"b": "x", "a": 1}, {"a": True}, {}]


def sides(chance, kinds):
    def record(kind):
        made = {"id": chance.choice("abcdefgAB"), "part": chance.randrange(3)}
        made |= {name: chance.choice(pool) for name, pool in POOLS.items()}
        return made | ({"mixed": chance.choice(MIXED)} if all("json" in one for one in kinds) else {})

    source = [record(kinds[0]) for _ in range(16)]
    target = [
        {name: value if chance.random() < 0.85 else other[name] for name, value in one.items()}
        for one, other in ((one, record(kinds[1])) for one in chance.sample(source, 14))
    ]
    for records, kind in zip((source, target), kinds):
        for one in records[1:] if "json" in kind else ():
            if chance.random() < 0.2:
                del one[chance.choice(list(POOLS))]
    return source, target


def as_read(records, kind):
    if "json" in kind:
        return records
    return [{name: cell_of(value) if "sv" in kind else value for name, value in one.items()} for one in records]


def numeral(text):
    return Fraction(text) if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?(e-?\d+)?", text) else None


def ruled(value, name, options):
    if isinstance(value, str):
        mode = options["normalization"]

        def fold(text):
            text = " ".join(text.split()) if mode in ("whitespace", "both") else text
            return normalize("NFC", text.casefold() if mode in ("case", "both") else text)

        if fold(value) in map(fold, options["nullValues"]):
            return None
        as_number = numeral(value.strip()) if name in options["fieldTypes"] else None
        return fold(value) if as_number is None else as_number
    if isinstance(value, dict):
        return {key: ruled(inner, None, options) for key, inner in value.items()}
    if isinstance(value, list):
        return [ruled(inner, None, options) for inner in value]
    if isinstance(value, bool):
        return ("boolean", value)
    return value if value is None or value is NOTHING else Fraction(repr(value))


def same(a, b, name, kinds, options):
    a, b = ruled(a, name, options), ruled(b, name, options)
    if any("sv" in kind or kind == "xlsx" for kind in kinds):
        a, b = (None if value in ("", NOTHING) else value for value in (a, b))

    def spell(cell, kind):
        if "sv" not in kind or not isinstance(cell, str):
            return cell
        if cell.lower() in ("true", "false"):
            return ("boolean", cell.lower() == "true")
        return cell if numeral(cell) is None else numeral(cell)

    x, y = spell(a, kinds[0]), spell(b, kinds[1])
    if name in options["tolerance"] and isinstance(x, Fraction) and isinstance(y, Fraction):
        return abs(x - y) <= Fraction("0.01")
    return a == b if isinstance(a, str) and isinstance(b, str) else x == y


def naive(source, target, kinds, options):
    def key(record):
        return tuple(ruled(str(record[name]), name, options) for name in options["uniqueKeys"])

    names = [name for name in options["fieldsToCompare"] or source[0] if name not in options["excludedFields"]]
    firsts = {key(record): record for record in reversed(target)}
    seen, results = set(), []
    for record in source:
        if key(record) in seen or key(record) not in firsts:
            results.append(("duplicate" if key(record) in seen else "missing", set()))
        else:
            pairs = ((name, record.get(name, NOTHING), firsts[key(record)].get(name, NOTHING)) for name in names)
            differing = {n for n, a, b in pairs if n not in options["uniqueKeys"] and not same(a, b, n, kinds, options)}
            results.append(("mismatch" if differing else "matched", differing))
        seen.add(key(record))
    for record in target:
        if firsts[key(record)] is not record or key(record) not in seen:
            results.append(("extra" if firsts[key(record)] is record else "duplicate", set()))
    return results


@pytest.mark.parametrize("seed", range(4 * len(FORMATS) ** 2))
def test_reconcile(ports, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 600)
    chance, kinds = random.Random(seed), (FORMATS[seed % 8], FORMATS[seed // 8 % 8])
    source, target = sides(chance, kinds)
    options = {
        "uniqueKeys": chance.choice([["id"], ["id", "part"]]),
        "normalization": chance.choice(["none", "none", "case", "whitespace", "both"]),
        "nullValues": chance.choice([[], ["NULL"]]),
        "fieldTypes": chance.choice([{}, {"amount": "number"}, {"text": "number"}]),
        "tolerance": chance.choice([{}, {"amount": {"abs": 0.01}}]),
        "excludedFields": chance.choice([[], ["count"]]),
        "fieldsToCompare": chance.choice([[], [], ["text", "amount"]]),
    }
    mappings = chance.choice([{}, {"id": "ref", "text": "label"}])
    renamed = [{mappings.get(name, name): value for name, value in record.items()} for record in target]
    files = (address_of(write(tmp_path / f"{n}.{kinds[n]}", side)) for n, side in enumerate((source, renamed)))
    request = dict(zip(("sourceFile", "targetFile"), files)) | {"inputMode": "filePath", "fieldMappings": mappings}
    answer = compare(ports, request | options)
    found = [
        (one["status"], {path.split(".")[0] for path in one.get("fields", ())}) for one in answer["detailedResult"]
    ]
    assert found == naive(as_read(source, kinds[0]), as_read(target, kinds[1]), kinds, options)


@pytest.mark.parametrize("seed", range(48))
def test_filter_and_the_ports_form_agree(gate, tmp_path, seed):
    chance, kind = random.Random(seed), FORMATS[seed % 8]
    old, new = ({record["id"]: record for record in reversed(side)} for side in sides(chance, (kind, kind)))
    names = ["id", "part", *POOLS]
    a, b = (
        address_of(write(tmp_path / f"{n}.{kind}", list(side.values()), names)) for n, side in enumerate((old, new))
    )
    rules = {"normalization": chance.choice(["none", "both"]), "fieldTypes": chance.choice([{}, {"text": "number"}])}
    mode, option = chance.choice([("all", None), ("selected", "includedFields"), ("except", "excludedFields")])
    fields = ["text", "mixed.a", "count"]
    configuration = rules | ({option: fields} if option else {}) | {"trackFields": True}
    gate.filter(source=a, publish=False, **configuration)
    filtered = gate.filter(source=b, **configuration)
    lists = compare(
        gate.ports, {"a": a, "b": b, "fieldsToMatchOn": "id", "compareMode": mode, "fields": fields} | rules
    )
    assert filtered["created"] == lists["inBOnly"]
    assert filtered["deleted"] == sorted(item["id"] for item in lists["inAOnly"])
    assert {message["id"]: message["changedFields"] for message in gate.take("updated")} == {
        pair["b"]["id"]: sorted({path.split(".")[0] for path in pair["changedFields"]}) for pair in lists["different"]
    }
