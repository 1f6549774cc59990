import json
from dataclasses import replace

import pytest

from changegate import limits
from changegate.comparing.service import compare
from changegate.errors import ValidationError

A = [{"k": 1, "p": {"n": 1}, "t": 0}, {"k": 2, "p": {"n": 1}}, {"k": 3}]
B = [{"k": 4}, {"k": 2, "p": {"n": 2}, "new": None}, {"k": 1, "p": {"n": 1.0}, "t": 1}]
REQUEST = {"a": A, "b": B, "fieldsToMatchOn": "k"}


def test_every_field_of_either_item_counts(ports):
    assert compare(ports, REQUEST) == {
        "inAOnly": [A[2]],
        "same": [],
        "different": [
            {"a": A[0], "b": B[2], "changedFields": ["t"]},
            {"a": A[1], "b": B[1], "changedFields": ["new", "p.n"]},
        ],
        "inBOnly": [B[0]],
        "counts": {"inAOnly": 1, "same": 0, "different": 2, "inBOnly": 1},
    }


@pytest.mark.parametrize(("mode", "fields"), [("selected", "p.n"), ("except", ["t", "new"])])
def test_modes(ports, mode, fields):
    answer = compare(ports, REQUEST | {"compareMode": mode, "fields": fields})
    assert (answer["same"], answer["different"][0]["changedFields"]) == ([B[2]], ["p.n"])


def test_same_can_be_left_out_and_lists_that_do_not_fit_are(ports):
    assert "same" not in compare(ports, REQUEST | {"includeSame": False})
    ports.blobs.put("a.json", json.dumps([{"k": n, "v": "x" * 100} for n in range(3000)]).encode())
    answer = compare(
        replace(ports, answer_bytes=lambda: limits.STATE_ANSWER_BYTES), REQUEST | {"a": "a.json", "b": "a.json"}
    )
    assert set(answer) == {"counts", "detailUri"}
    assert len(ports.read(answer["detailUri"]).splitlines()) == answer["counts"]["same"] == 3000


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"fieldsToMatchOn": None}, "fieldsToMatchOn"),
        ({"compareMode": "except", "fields": []}, "'except' needs fields"),
        ({"b": [{"k": 5}, {"k": "5"}]}, "two items in b have the key 5"),
        ({"a": [{"k": 1}, {"x": 1}]}, "item 2: this item of a has none of the fields"),
        ({"compareMode": "selected", "fields": "typo"}, "'typo'"),
    ],
)
def test_refusals(ports, change, words):
    with pytest.raises(ValidationError, match=words):
        compare(ports, REQUEST | change)
