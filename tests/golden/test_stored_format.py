"""These values are in users' tables. A change that fails here needs a new format version, not a new expectation."""

import json
from base64 import b64decode
from pathlib import Path

import pytest

from changegate import marks
from changegate.batch import Records
from changegate.equality.fingerprint import canonical_json, hashes
from changegate.equality.values import decode_canonical
from changegate.errors import UnavailableError
from changegate.filtering.request import Configuration
from changegate.ports import Item, Key
from changegate.snapshot import layers
from changegate.snapshot.format import pack, unpack
from changegate.snapshot.head import Head
from tests.support.gate import records

FINGERPRINTS = [
    (r'{"b":1.0,"a":1e2,"c":-0.0}', r'{"a":100,"b":1,"c":0}', 0x3EB4E52466078A6F),
    (
        r'{"n":[0.10,1e30,18446744073709551617]}',
        r'{"n":[0.1,1000000000000000000000000000000,18446744073709551617]}',
        0xED0CAD23C0084F4F,
    ),
    (
        r'{"n":[1e-7,0.00001,1.50e400,0.10000000000000000001]}',
        r'{"n":[1E-7,0.00001,1.5E+400,0.10000000000000000001]}',
        0x438667E8E7B2F3DF,
    ),
    (r'{"t":"e\u0301\ud83d\ude00\/","e\u0301":null}', r'{"t":"é😀/","é":null}', 0xF811480B7DBC9454),
    (
        r'{"t":"\u001F\n\t\b\f\r\"\\","o":{"z":true,"Z":[]}}',
        r'{"o":{"Z":[],"z":true},"t":"\u001f\n\t\b\f\r\"\\"}',
        0x63FE7928C3B8083E,
    ),
]
ID_HASHES = [
    ("1", "df3ce784d856334d65cd2502"),
    ("é", "90326970ab18793af7940a00"),
    ('["ABW","1960"]', "69c6326d5a25e687bb621569"),
]
STATE = json.loads(Path(__file__).with_name("format-1.json").read_text())


@pytest.mark.parametrize(("given", "canonical", "fingerprint"), FINGERPRINTS)
def test_fingerprints(given, canonical, fingerprint):
    texts = canonical_json(Records(decode_canonical([given.encode()]), [given.encode()]))
    assert (texts, hashes(texts).tolist()) == ([canonical.encode()], [fingerprint])


@pytest.mark.parametrize(("text", "digest"), ID_HASHES)
def test_id_hashes(text, digest):
    key, tag, *_ = marks.of_ids([text.encode()])[:, 0].tolist()
    assert f"{key:016x}{tag >> 32:08x}" == digest


def test_rules_digests():
    rules = {"included_fields": "b,a", "excluded_fields": "c", "normalization": "case", "null_values": ["NULL"]}
    strict = Configuration(master_key="m", id_field="id")
    lenient = Configuration(master_key="m", id_field="id", field_types={"a": "number"}, **rules)
    assert (strict.rules_digest, lenient.rules_digest) == (0x6597358A7E63504A, 0xF34FD694CD13825A)


@pytest.mark.parametrize("chunks_per_get", [0, 16], ids=["from segments", "from chunks"])
def test_a_state_of_format_1_keeps_opening(gate, monkeypatch, chunks_per_get):
    """It holds records 1 to 6, an open run that saw 1 to 3 and still owes an update of 3, and a sighting of 5."""
    monkeypatch.setattr(layers, "_CHUNKS_PER_GET", chunks_per_get)
    gate.ports.table.put([Item(Key(*row[:2]), b64decode(row[2]), *row[3:]) for row in STATE["items"]])
    for key, data in STATE["objects"].items():
        gate.ports.blobs.put(key, b64decode(data))
    gate.wait(60)
    run = {"runId": "r", "deleted": True, "trackFields": True, "keepFields": "v"}
    assert not gate.filter(records(1, 2, 4, 5, 6, v=1) + records(3, v=2), dryRun=True)["hasChanges"]
    assert gate.filter(records(3, v=2), **run)["updated"] == records(3, v=2)
    assert gate.filter(records(4, v=3), isLast=True, **run)["deleted"] == ["6"]
    assert [(one["id"], one.get("changedFields"), one["previous"]) for one in gate.take()] == [
        ("3", ["v"], {"v": 1}),
        ("4", ["v"], {"v": 1}),
        ("6", None, {"v": 1}),
    ]


def test_a_later_format_is_refused():
    with pytest.raises(UnavailableError, match="Upgrade"):
        unpack(b"\x02" + pack(Head())[1:], Head)
