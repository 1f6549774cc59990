import json
import random
from decimal import Decimal

import pytest

from changegate.errors import LimitError, SourceError

RECORDS = [{"id": 1, "t": "é\n", "n": 10**25}, {"id": 2, "v": [{"id": 3}, {"id": 4}], "p": 1.0}]
LINES = "\n".join(map(json.dumps, RECORDS))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(RECORDS)),
        ("a.json", "\ufeff\n " + json.dumps(RECORDS, indent="\t", ensure_ascii=False).replace("\n", "\r\n") + "\n"),
        ("a.json", json.dumps({"total": 2, "tags": ["x"], "errors": [], "data": RECORDS, "next": {"a": [{}]}})),
        ("a.jsonl", LINES),
        ("a.ndjson", "\ufeff" + LINES.replace("\n", "\r\n\r\n  \n") + "\r\n"),
        ("a.jsonl", LINES.replace("\n", "\r")),
    ],
)
def test_spellings_of_one_list(read, name, text):
    assert read(name, text) == RECORDS


def test_records_path(read):
    text = json.dumps({"a": [{}], "page": {"rows": RECORDS}, "b": [{}]})
    assert read("a.json", text, recordsPath="page.rows") == RECORDS
    with pytest.raises(SourceError, match=r"'a', 'b'.*recordsPath"):
        read("a.json", text)
    with pytest.raises(SourceError, match="no array at 'row'"):
        read("a.json", text, recordsPath="page.row")


def test_no_digit_is_lost(read):
    assert read("a.jsonl", '{"id": 0.12345678901234567890123}') == [{"id": Decimal("0.12345678901234567890123")}]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_half_an_emoji_is_handed_on(gate, name):
    record = {"id": 1, "t": "cut \ud83d", "whole": "\U0001f600", "path": "\\ud83d"}
    gate.ports.blobs.put(name, json.dumps([record] if name == "a.json" else record).encode())
    assert gate.filter(source=name)["created"] == [record]
    assert not gate.filter([record])["hasChanges"]
    assert gate.filter([record | {"t": "cut \ud83e"}])["hasChanges"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.jsonl", '{"id": 1}\n\n{"id": 2', "line 3: this is not a whole JSON record"),
        ("a.jsonl", '{"id": 1} {"id": 2}\n', "line 1"),
        ("a.jsonl", '{"id": 1}\n[1]\n', "line 2: a record must be a JSON object"),
        ("a.jsonl", '{"id": NaN}\n', "line 1.*no NaN"),
        ("a.json", '[{"id": Infinity}]', "no NaN or Infinity"),
        ("a.jsonl", '[\n{"id": 1}\n]', "name it .json"),
        ("a.jsonl", b'{"id": "\xe5"}\n', "line 1.*'encoding'"),
        ("a.json", '[{"id": 1}, {"id": 2}', "cut off"),
        ("a.json", '{"rows": [{"id": 1}]', "cut off"),
        ("a.json", '[{"id": 1},\n{"id" 2}]', "line 2"),
        ("a.json", '[{"id": 1}, null]', "item 2: a record must be"),
        ("a.json", LINES, r"\.jsonl"),
        ("a.json", "", "empty"),
        ("a.json", '{"id": 1}', "recordsPath"),
        ("a.json", '{"data": {"items": [{"id": 1}]}, "errors": []}', "recordsPath"),
        ("a.json", '{"columns": ["id"], "data": [[1]], "warnings": []}', "recordsPath"),
        ("a.json", '[{"id": 1e99999999999999999999}]', "exponent"),
        ("a.json", json.dumps(RECORDS).encode("utf-16"), "'encoding'"),
    ],
)
def test_refusals(read, name, content, words):
    with pytest.raises(SourceError, match=words):
        read(name, content)


@pytest.mark.parametrize("seed", range(12))
def test_an_array_is_read_whole_wherever_blocks_are_cut(read, tiny_blocks, seed):
    chance = random.Random(seed)
    records = [
        {
            "id": n,
            "text": '},{"id":' * chance.randrange(3) + "},{",
            "inner": [{"id": 0}] * chance.choice([0, 3, 3, 2000]),
        }
        for n in range(40)
    ]
    text = json.dumps({"rows": records, "z": "},{"} if seed % 2 else records, indent=chance.choice([None, 1]))
    assert read("a.json", text) == records


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_nesting(read, name):
    def nested(levels):
        record = '{"id": 1, "v": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"
        return f"[{record}]" if name == "a.json" else record

    assert len(read(name, nested(200))) == 1
    for levels in (201, 100_000):
        with pytest.raises(LimitError, match="200 levels"):
            read(name, nested(levels))
