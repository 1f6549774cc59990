import json
from dataclasses import replace

import pytest

from changegate import limits
from changegate.comparing.service import compare
from changegate.errors import ComparisonError, ValidationError


def fields(answer):
    return [detail.get("fields") for detail in answer["detailedResult"]]


def test_the_whole_answer(reconcile):
    source = [{"id": 1, "v": 1.0}, {"id": 2, "v": "a"}, {"id": 3, "v": 0}, {"id": 2, "v": "again"}]
    target = [{"id": 4}, {"id": "2", "v": "b"}, {"id": 1, "v": 1}, {"id": 1}]
    assert reconcile(source, target) == {
        "briefResult": {"isSuccess": True, "result": "COMPLETED", "sourceRecords": 4, "targetRecords": 4}
        | {"matched": 1, "mismatches": 1, "missing": 1, "extra": 1, "duplicates": 2, "identical": False}
        | {"mismatchesByField": {"v": 1}, "sourceOnlyFields": [], "targetOnlyFields": []},
        "detailedResult": [
            {"key": "1", "status": "matched"},
            {"key": "2", "status": "mismatch", "fields": {"v": {"source": "a", "target": "b"}}},
            {"key": "3", "status": "missing", "record": source[2]},
            {"key": "2", "status": "duplicate", "side": "source", "record": source[3]},
            {"key": "4", "status": "extra", "record": target[0]},
            {"key": "1", "status": "duplicate", "side": "target", "record": target[3]},
        ],
    }


def test_the_deepest_path_is_named_and_values_are_as_they_came(reconcile):
    source, target = {"p": {"a": "X", "l": [1, 2], "gone": None}}, {"p": {"a": " y", "l": [1, 3]}}
    assert fields(reconcile([{"id": 1} | source], [{"id": 1} | target], normalization="both")) == [
        {
            "p.a": {"source": "X", "target": " y"},
            "p.l": {"source": [1, 2], "target": [1, 3]},
            "p.gone": {"source": None},
        }
    ]


def test_rules_apply_to_keys_and_the_key_is_shown_as_it_came(reconcile):
    options = {"normalization": "case", "fieldTypes": {"n": "number"}, "fieldMappings": {"k": "code"}}
    answer = reconcile([{"k": "A", "n": "01"}, {"k": "", "n": None}], [{"code": "a", "n": 1}, {}], "k,n", **options)
    assert answer["detailedResult"] == [{"key": key, "status": "matched"} for key in ('["A","01"]', '["",""]')]


def test_mappings_may_swap_shadow_and_reach_inside(reconcile):
    source = [{"id": 1, "a": 1, "b": 2, "c": 3, "price": {"amount": 4}}]
    target = [{"id": 1, "b": 1, "a": 2, "d": 3, "c": 9, "cost": 4}]
    brief = reconcile(source, target, fieldMappings={"a": "b", "b": "a", "c": "d", "price.amount": "cost"})[
        "briefResult"
    ]
    assert (brief["matched"], brief["sourceOnlyFields"], brief["targetOnlyFields"]) == (1, [], ["c"])


def test_a_nested_key_and_a_flattened_export(reconcile):
    nested = ("a.json", '[{"ref": {"id": 1, "at": "x"}, "price": {"amount": 2.5}}]')
    flat = ("b.csv", "ref.id,ref.at,price.amount\n1,x,2.50\n")
    assert reconcile(nested, flat, "ref.id")["briefResult"]["identical"] is True
    assert reconcile([{"ref": {"id": 1, "at": 1}}], [{"ref": {"id": "1", "at": 2}}], "ref.id")["briefResult"][
        "mismatchesByField"
    ] == {"ref.at": 1}


def test_one_sided_fields_spoil_identical_unless_left_out(reconcile):
    sides = [{"id": 1, "v": 1, "a": 1}], [{"id": 1, "v": 1, "b": 1}]
    brief = reconcile(*sides)["briefResult"]
    assert [brief[name] for name in ("matched", "identical", "sourceOnlyFields", "targetOnlyFields")] == [
        1,
        False,
        ["a"],
        ["b"],
    ]
    for options in ({"excludedFields": "a,b"}, {"fieldsToCompare": ["v"]}):
        assert reconcile(*sides, **options)["briefResult"]["identical"] is True


def test_a_field_that_the_other_side_has_only_far_down_is_compared(reconcile):
    source = [{"id": n, "v": 1, "late": 1} for n in range(3000)]
    target = [{"id": n, "v": 1} for n in range(2999)] + [source[-1]]
    assert reconcile(source, target, includeMatched=False)["briefResult"]["mismatchesByField"] == {"late": 2999}


@pytest.mark.parametrize(
    ("cell", "value", "same"),
    [("1e2", 100, True), ("false", False, True), ('"[1, 2.0]"', [1, 2], True), ("", "", True), ("0", False, False),
     ("1", True, False), ("1.0", "1", False), ("0", None, False)],
)  # fmt: skip
def test_a_cell_equals_what_it_spells(reconcile, cell, value, same):
    sides = ("a.csv", f"id,v\n1.0,{cell}\n"), ("a.json", json.dumps([{"id": 1, "v": value}]))
    assert [reconcile(*order)["briefResult"]["identical"] for order in (sides, sides[::-1])] == [same, same]


def test_columns_pair_across_letter_case(reconcile):
    answer = reconcile(("a.csv", "Id,Name,Seen\n1,a,1\n"), ("b.csv", "ID,NAME,SEEN\n1,b,2\n"), excludedFields="seen")
    assert fields(answer) == [{"Name": {"source": "a", "target": "b"}}]


@pytest.mark.parametrize(
    ("a", "b", "options", "same"),
    [
        (0.3, 0.1, {"tolerance": {"v": {"abs": 0.2}}}, True),
        (0.31, 0.1, {"tolerance": {"v": {"abs": 0.2}}}, False),
        (100, 98, {"tolerance": {"v": {"rel": 0.02}}}, True),
        (10**30, 10**30 + 2, {"tolerance": {"v": {"abs": 1}}}, False),
        (True, 1, {"tolerance": {"v": {"abs": 1}}}, False),
        ([{"p": 1}], [{"p": 2}], {"tolerance": {"v.*.p": {"abs": 1}}}, True),
        ("2026-01-01T00:00:05Z", "2026-01-01", {"tolerance": {"v": {"abs": 5}}, "fieldTypes": {"v": "datetime"}}, True),
        (
            "2026-01-01T00:00:06Z",
            "2026-01-01",
            {"tolerance": {"v": {"abs": 5}}, "fieldTypes": {"v": "datetime"}},
            False,
        ),
    ],
)
def test_tolerance(reconcile, a, b, options, same):
    assert reconcile([{"id": 1, "v": a}], [{"id": 1, "v": b}], **options)["briefResult"]["identical"] is same


@pytest.mark.parametrize(
    ("a", "b"),
    [("Oslo", "OSLO"), ("a  b", "a b "), (" A", "a"), ("1.50", "1.5"), ("1.5", "1,5"), ("yes", True), ("NULL", None),
     ([1, 2], [2, 1]), ("04.03.2026", "2026-03-04"), ("2026-03-04 05:00:00", "2026-03-04T06:00:00+01:00")],
)  # fmt: skip
def test_a_hint_is_an_option_that_makes_the_differences_vanish(reconcile, a, b):
    sides = [{"id": 1, "v": a}], [{"id": 1, "v": b}]
    assert reconcile(*sides, **reconcile(*sides)["briefResult"]["hints"]["v"])["briefResult"]["identical"] is True
    assert "hints" not in reconcile([*sides[0], {"id": 2, "v": "x"}], [*sides[1], {"id": 2, "v": "y"}])["briefResult"]


def test_unparsed_values_are_counted(reconcile):
    brief = reconcile([{"id": 1, "v": "ask"}], [{"id": 1, "v": "ask"}], fieldTypes={"v": "number"})["briefResult"]
    assert (brief["identical"], brief["unparsedByField"]) == (True, {"v": 2})


def test_input_modes(ports):
    ports.blobs.put("files/a.csv", b"id\n1\n")
    for given in (
        {"sourceData": '[{"id": 1}]', "targetData": '{"rows": [{"id": 1}]}'},
        {"inputMode": "fileId", "sourceFileId": "a.csv", "targetFileId": "a.csv"},
    ):
        event = {"action": "dataComparison:compareData", "config": {"dataCompareDetails": given | {"uniqueKeys": "id"}}}
        assert compare(ports, event)["briefResult"]["matched"] == 1


def test_a_large_result_keeps_the_differences_that_fit(ports):
    ports = replace(ports, answer_bytes=lambda: limits.STATE_ANSWER_BYTES)
    sides = [[{"id": n, "v": n % 2 * side} for n in range(12_000)] for side in (0, 1)]
    answer = compare(ports, {"sourceData": sides[0], "targetData": sides[1], "uniqueKeys": "id"})
    assert answer["truncated"] is True
    assert 250_000 < len(json.dumps(answer)) <= limits.STATE_ANSWER_BYTES
    whole = list(map(json.loads, ports.read(answer["detailUri"]).splitlines()))
    assert len(whole) == 12_000
    assert answer["detailedResult"] == whole[1::2][: len(answer["detailedResult"])]


def test_a_report_has_row_numbers(reconcile, ports):
    answer = reconcile(("a.csv", "title\nid,v\n1,a\n"), ("b.csv", "id,v\n\n\n\n\n\n1,b\n"), report="csv")
    line = ports.read(answer["reportUri"]).decode().splitlines()[1].split(",")
    assert {"3", "7", "a", "b"} <= set(line)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"keys": " , "}, "uniqueKeys must name"),
        ({"keys": "idd"}, "uniqueKeys names 'idd'.*Did you mean 'id'"),
        ({"fieldsToCompare": "a"}, "fieldsToCompare names 'a', which targetData lacks"),
        ({"fieldMappings": {"a": "c"}}, "fieldMappings names 'c'"),
        ({"fieldMappings": {"a": "b", "id": "b"}}, "two fields to 'b'"),
        ({}, "'a'.*'b'.*fieldMappings"),
        ({"normalisation": "case"}, "Did you mean 'normalization'"),
        ({"tolerance": {"a": {"abs": -1}}}, "tolerance"),
        ({"inputMode": "fileId"}, "sourceFileId is required"),
        ({"sourceData": "[1"}, "sourceData: it is not a JSON array"),
        ({"sourceData": [1]}, "sourceData, item 1"),
    ],
)
def test_refusals(reconcile, options, words):
    with pytest.raises(ValidationError, match=words):
        reconcile([{"id": 1, "a": 1}], [{"id": 1, "b": 1}], **options)


def test_a_broken_file_is_a_comparison_error(reconcile):
    with pytest.raises(ComparisonError, match=r"b\.csv, line 2"):
        reconcile(("a.csv", "id\n1\n"), ("b.csv", "id\n1,2\n"))
