import json

import pytest

from changegate.errors import LimitError, SourceError, ValidationError
from tests.support.gate import ids_of, records


def test_only_changes_come_out_in_input_order_and_deletions_sorted(gate):
    assert ids_of(gate.snapshot(records(9, 3, 10, 1, 2, v=1))["created"]) == [9, 3, 10, 1, 2]
    gate.take()
    answer = gate.snapshot([{"id": 2, "v": 2}, {"v": 1.0, "id": 3}, {"id": 1, "v": 2}, {"id": 4}])
    assert (ids_of(answer["updated"]), ids_of(answer["created"]), answer["deleted"]) == ([2, 1], [4], ["10", "9"])
    assert (answer["summary"]["unchanged"], answer["summary"]["skipRate"], len(gate.take())) == (1, 0.25, 5)


def test_a_message_names_its_record(gate):
    gate.filter([{"a": "é", "b": 1}], idField=["a", "b"], runId="r")
    [message] = gate.take("created")
    assert message.pop("eventId") and message.pop("version") < 2**53
    assert message == {
        "type": "created",
        "masterKey": "shop",
        "id": '["é","1"]',
        "key": {"a": "é", "b": "1"},
        "runId": "r",
        "item": {"a": "é", "b": 1},
    }


@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ({"excludedFields": "v"}, 1, 2),
        ({"includedFields": ["id"]}, 1, 2),
        ({"normalization": "both"}, "A  b", " a b"),
        ({"fieldTypes": {"v": "number"}}, "1,000.0", 1000),
        ({"nullValues": ["NULL"]}, "NULL", None),
    ],
)
def test_rules_decide_equality_and_their_change_is_reported(gate, options, before, after):
    assert gate.filter(records(1, v=before), **options)["created"] == records(1, v=before)
    assert not gate.filter(records(1, v=after), **options)["hasChanges"]
    assert gate.filter(records(1, v=after))["summary"]["rulesChanged"]
    assert not gate.filter(records(1, v=after))["hasChanges"]


@pytest.mark.parametrize(
    ("items", "options", "cause"),
    [
        (records(2), {"excludedField": "v"}, "Did you mean 'excludedFields'"),
        (records(2), {"includedFields": "nope"}, "includedFields"),
        (records(2), {"deleted": True}, "whole snapshot"),
        ([{"sku": 2}], {"idField": "sku"}, "invalidate"),
        ([{"id": 2}, {"v": 1}], {}, "item 2: the record has no id"),
        (records(2, v=1) + records(2, v=2), {}, "two different records"),
        (records(2, 3), {"totalCount": 1}, "totalCount"),
    ],
)
def test_a_refused_call_sends_and_stores_nothing(gate, items, options, cause):
    gate.filter(records(1))
    gate.take()
    with pytest.raises(ValidationError, match=cause):
        gate.filter(items, **options)
    assert (gate.take(), gate.status()["records"]) == ([], 1)


@pytest.mark.parametrize(("choice", "kept"), [("first", 1), ("last", 2)])
def test_duplicates(gate, choice, kept):
    assert gate.filter(records(1, v=1) + records(1, v=2), onDuplicate=choice)["created"] == records(1, v=kept)
    assert gate.filter(records(2, 2))["created"] == records(2)


def test_skip_comparison_sends_all_and_leaves_the_fingerprints(gate):
    gate.filter(records(1, 2, v=1))
    answer = gate.snapshot(records(1, 3, v=2), skipComparison=True)
    assert (ids_of(answer["updated"]), answer["deleted"]) == ([1, 3], [])
    assert ids_of(gate.filter(records(1, 2, 3, v=1))["created"]) == [3]


def test_publish_false_stores_and_a_dry_run_does_not(gate):
    assert gate.filter(records(1), dryRun=True, runId="r")["hasChanges"]
    assert gate.filter(records(1), publish=False, runId="r")["hasChanges"]
    assert gate.filter(records(1), stopOnEmptyArray=True, ttl=None)["stop"]
    assert gate.take() == []


def test_tracked_and_kept_fields(gate):
    options = {"trackFields": True, "keepFields": "price"}
    gate.snapshot(records(1, 2, price=5, name="a"), **options)
    gate.take()
    summary = gate.snapshot(records(1, price=6, name="a", new=1), **options)["summary"]
    updated, deleted = gate.take()
    assert (updated["changedFields"], summary["changedFields"]) == (["new", "price"], {"new": 1, "price": 1})
    assert updated["previous"] == deleted["previous"] == {"price": 5}
    assert "item" not in deleted


def test_a_kept_field_is_renewed_even_if_it_is_excluded(gate):
    for v, seen in ((1, "mon"), (1, "tue"), (2, "wed")):
        gate.filter(records(1, v=v, seen=seen), keepFields="seen", excludedFields="seen")
    assert [message["previous"] for message in gate.take("updated")] == [{"seen": "tue"}]


def test_own_queues_must_be_allowed(gate):
    limited = gate.but(allowed_queues=("shop-*",))
    with pytest.raises(ValidationError, match=r"queues\.created"):
        limited.filter(records(1), queues={"created": "other"})
    limited.filter(records(1), queues={"created": "shop-new"})
    assert (len(gate.take("shop-new")), gate.take()) == (1, [])


def test_output_uri(gate):
    gate.snapshot(records(1, 2))
    answer = gate.snapshot(records(2, 3), output="uri")
    assert [gate.read(answer[f"{kind}Uri"]) for kind in ("created", "updated", "deleted")] == [records(3), [], ["1"]]
    assert "created" not in answer


def test_lists_that_do_not_fit_are_left_out_and_a_bare_list_is_refused(gate):
    small, items = gate.but(answer_bytes=lambda: 256 * 1024), records(*range(30), text="x" * 10_000)
    with pytest.raises(LimitError):
        small.filter(items, passAsListOfExistingItems=True)
    answer = small.filter(items)
    assert "created" not in answer
    assert [json.loads(line) for line in gate.ports.read(answer["changesUri"]).splitlines()] == gate.take()
    assert small.filter(records(0, "new"), passAsListOfExistingItems=True) == records("new", 0)


def test_a_prefix_deletes_only_when_it_is_known_to_be_whole(gate):
    gate.filter(records(1, 2, 3))
    with pytest.raises(SourceError):
        gate.filter(source="parts/")
    gate.put("parts/a.jsonl", records(1, 2))
    assert gate.filter(source="parts/")["deleted"] == []
    with pytest.raises(ValidationError, match="totalCount"):
        gate.filter(source="parts/", totalCount=3)
    gate.put("parts/_SUCCESS", [])
    assert gate.filter(source="parts/")["deleted"] == ["3"]
    assert gate.filter(source=gate.put("one.jsonl", records(1)), deleted=False)["deleted"] == []


@pytest.mark.parametrize("option", ["excludedFields", "includedFields", "nullValues"])
def test_half_a_character_in_an_option_is_refused(gate, option):
    with pytest.raises(ValidationError, match=option):
        gate.filter(records(1), **{option: ["\ud83d"]})


def test_a_file_without_a_header_is_not_quoted_in_the_error(gate):
    gate.ports.blobs.put("people.csv", b"7,Lamp,buyer@example.com\n8,Shelf,other@example.com\n")
    with pytest.raises(ValidationError, match="no header row holds the key field 'id'") as refused:
        gate.filter(source="people.csv")
    assert "Lamp" not in str(refused.value)
