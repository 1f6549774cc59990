import csv
import io
import subprocess
import sys
import zipfile
from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from changegate.comparing import reports
from changegate.comparing.findings import Brief, Finding, Report
from changegate.comparing.reports import display, wording, workbook
from changegate.comparing.reports.highlight import highlight
from changegate.equality.paths import ABSENT


def mismatch(source, target, key="1", field="v"):
    sides = {side: value for side, value in (("source", source), ("target", target)) if value is not ABSENT}
    records = ({"id": key} | ({field: sides[side]} if side in sides else {}) for side in ("source", "target"))
    return Finding(key, "mismatch", 2, 3, *records, {field: sides})


def missing(key, **record):
    return Finding(key, "missing", 4, None, {"id": key, **record})


def report_of(findings, name="old.csv", **totals):
    count = Counter(finding.status for finding in findings)
    brief = {
        "source_records": len(findings) - count["extra"],
        "target_records": len(findings) - count["missing"],
        "matched": count["matched"],
        "mismatches": count["mismatch"],
        "missing": count["missing"],
        "extra": count["extra"],
        "duplicates": count["duplicate"],
        "identical": count["matched"] == len(findings),
        "mismatches_by_field": dict(Counter(path for one in findings for path in one.fields or ()).most_common()),
        "source_only_fields": [],
        "target_only_fields": [],
        "unparsed_by_field": {},
        "hints": {},
    }
    return Report(
        source_name=name,
        target_name="new.xlsx",
        source_unit="line",
        target_unit="row",
        keys=("id",),
        mappings={},
        options={},
        brief=Brief(**brief | totals),
        findings=iter(findings),
    )


def written(kind, report):
    out = io.BytesIO()
    reports.write(kind, report, out)
    return out.getvalue()


def csv_rows(report):
    return list(csv.reader(io.StringIO(written("csv", report).decode("utf-8-sig"), newline="")))


def sheets(report):
    book = CalamineWorkbook.from_filelike(io.BytesIO(written("xlsx", report)))
    return {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}


def test_importing_the_package_loads_no_writer():
    code = "import sys, changegate.comparing.reports; print([m for m in sys.modules if 'reports.' in m or 'xlsx' in m])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("kind", ["html", "csv", "xlsx"])
def test_awkward_values_go_to_a_stream_that_cannot_seek_and_stays_open(kind):
    class Pipe(io.RawIOBase):
        received = b""

        def write(self, data):
            self.received += bytes(data)
            return len(data)

    odd = "half \ud83d, \0 and \uffff"
    findings = [mismatch(odd, [odd, Decimal("1e999")], key=odd, field=odd), mismatch(float("inf"), {}), missing(odd)]
    out = Pipe()
    reports.write(kind, report_of(findings, name=odd), out)
    assert not out.closed
    data = (
        zipfile.ZipFile(io.BytesIO(out.received)).read("xl/worksheets/sheet2.xml") if kind == "xlsx" else out.received
    )
    assert "half " in data.decode()


def test_csv_has_a_line_for_each_differing_field_and_each_lone_record():
    both = Finding("1", "mismatch", 2, 3, {}, {}, {"a": {"source": 1, "target": 2}, "b.c": {"target": None}})
    findings = [Finding("0", "matched"), both, missing("é", n=10**20), Finding("1", "duplicate", None, 9, None, {})]
    assert written("csv", report_of([])).startswith(b"\xef\xbb\xbfKey,")
    assert csv_rows(report_of(findings, target_only_fields=["=new"])) == [
        ["Key", "Status", "Field", "Source value", "Target value", "Source line", "Target row", "Note"],
        ["1", "Different", "a", "1", "2", "2", "3", ""],
        ["1", "Different", "b.c", "(absent)", "(null)", "2", "3", ""],
        ["é", "Missing from target", "", '{"id":"é","n":100000000000000000000}', "", "4", "", ""],
        ["1", "Duplicate key", "", "", "{}", "", "9", "An earlier record in the target has this key"],
        ["", "Field only in target", "'=new", "", "", "", "", ""],
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", "-1\n=1"])
def test_csv_keeps_a_formula_text(text):
    row = csv_rows(report_of([mismatch(text, text, key=text, field=text)]))[1]
    assert [row[0], *row[2:5]] == [f"'{text}"] * 4


@pytest.mark.parametrize("value", [-5, -0.25, "-12.50", "-1.234,50", Decimal("-0.12345678901234567890123")])
def test_csv_leaves_a_negative_number_readable(value):
    assert csv_rows(report_of([mismatch(value, 0)]))[1][3] == str(value)


@pytest.mark.parametrize(
    ("source", "target", "note"),
    [
        ("a", "a ", "Only spaces or line breaks differ"),
        ("a", "a\u200b", "Only invisible characters differ"),
        (1, "1", "The kinds differ: number in the source, text in the target"),
        ("004", 4, "The kinds differ: text in the source, number in the target"),
        ("(null)", None, "The kinds differ: text in the source, null in the target"),
        ("0.50", 0.5, "The kinds differ: text in the source, number in the target"),
        ("12.50", 13, ""),
    ],
)
def test_a_note_names_the_difference_that_cells_do_not_show(source, target, note):
    assert csv_rows(report_of([mismatch(source, target)]))[1][-1] == note


def test_csv_says_when_it_was_given_fewer_findings_than_there_are():
    assert "1 of 7 “Missing from target”" in csv_rows(report_of([missing("1")], missing=7))[-1][-1]


def test_workbook_keeps_text_and_long_numbers_as_text():
    values = [
        "007",
        "=1+1",
        "https://example.com",
        "<r><t>x</t>&</r>",
        12345678901234567890,
        Decimal("0.1000000000001"),
    ]
    findings = [mismatch(value, 12.5, key="007") for value in values]
    rows = sheets(report_of(findings))["Differences"][1:]
    assert [(row[0], row[3], row[4]) for row in rows] == [("007", str(value), 12.5) for value in values]
    xml = zipfile.ZipFile(io.BytesIO(written("xlsx", report_of(findings)))).read("xl/worksheets/sheet2.xml")
    assert b"<f>" not in xml and b"hyperlink" not in xml
    assert b'<autoFilter ref="A1:H7"' in xml and b'state="frozen"' in xml


def test_a_long_cell_is_cut_visibly_around_its_difference():
    before, after = "😀" * 50_000, "z" * 50_000
    findings = [mismatch(f"{before}OLD{after}", f"{before}NEW{after}")]
    for row in (sheets(report_of(findings))["Differences"][1], csv_rows(report_of(findings))[1]):
        assert "OLD" in row[3] and "NEW" in row[4]
        assert row[3].startswith("[… 49,960 characters cut]") and row[3].endswith("characters cut]")
        assert len(row[3].encode("utf-16-le")) // 2 <= 32_767


def test_workbook_caps_each_status_and_keeps_the_totals(monkeypatch):
    monkeypatch.setitem(reports.ROWS_PER_STATUS, "xlsx", 3)
    book = sheets(report_of([*(mismatch(1, 2) for _ in range(5)), missing("9")]))
    assert [row[1] for row in book["Differences"][1:]] == ["Different"] * 3 + ["Missing from target"]
    assert "only the first 3 of 5 “Different” records" in book["Summary"][2][0]
    assert ["Different", 5] in [row[:2] for row in book["Summary"]]


def test_workbook_caps_wide_records_by_their_lines(monkeypatch):
    monkeypatch.setattr(workbook, "_CHARACTERS_PER_STATUS", 2000)
    monkeypatch.setattr(workbook, "_FIELDS_PER_FINDING", 10)
    wide = Finding("1", "mismatch", fields={f"f{n}": {"source": n} for n in range(25)})
    book = sheets(report_of([wide] * 4))
    assert len(book["Differences"]) == 12
    assert book["Differences"][-1][-1] == "Not listed: 15 more differing fields"
    assert "1 of 4" in book["Summary"][2][0]


def test_page_holds_no_markup_from_the_data():
    evil = "</script><!--<script>alert(1)</script>"
    fields = {"source_only_fields": [evil], "unparsed_by_field": {evil: 1}, "hints": {evil: {"nullValues": [evil]}}}
    page = written("html", report_of([mismatch(evil, 1, key=evil, field=evil)], name=evil, **fields))
    assert b"alert" in page and b"<script>alert(1)" not in page and b"<!--" not in page
    assert page.count(b"</script>") == 3


def test_page_is_of_bounded_size():
    source, target = ({f"column {n}": letter * 5000 for n in range(2000)} for letter in "ab")
    fields = {name: {"source": source[name], "target": target[name]} for name in source}
    findings = [Finding("1", "mismatch", 1, 1, source, target, fields), Finding("2", "missing", 1, None, source)]
    report = report_of(findings, mismatches=5000, missing=5000, source_only_fields=list(source))
    page = written("html", Report(**vars(report) | {"findings": findings * 5000}))
    assert len(page) < 4_500_000
    assert "of 5,000 “Different”" in page.decode()


@pytest.mark.parametrize(
    ("findings", "totals", "headline"),
    [
        ([], {}, "There are no records to compare"),
        ([], {"matched": 1200}, "All 1,200 records match"),
        ([missing("1")], {"matched": 2}, "1 of 3 records does not match"),
        (
            [],
            {"matched": 2, "identical": False, "source_only_fields": ["a"]},
            "The records match, but the fields are not the same",
        ),
    ],
)
def test_verdict(findings, totals, headline):
    assert f"<h1>{headline}</h1>" in written("html", report_of(findings, **totals)).decode()


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ({"normalization": "case"}, "letter case is ignored"),
        ({"fieldTypes": {"v": "number:,"}}, "the values are read as numbers with a decimal comma"),
        ({"tolerance": {"v": {"abs": 1}}}, 'tolerance is set to {"v":{"abs":1}}'),
    ],
)
def test_hints_are_put_in_words(option, words):
    summary = sheets(report_of([mismatch("a", "A")], hints={"v": option}))["Summary"]
    assert ["v", 1, f"All these differences vanish if {words}."] in summary


def test_a_share_is_never_rounded_to_none_or_all():
    assert [wording.share(n, 10**6) for n in (0, 1, 999_999, 10**6)] == ["0%", "<0.1%", ">99.9%", "100%"]


@pytest.mark.parametrize(
    ("one", "other", "marked"),
    [
        ("active", "inactive", ([""], ["in"])),
        ("149.90", "194.9", (["149.90"], ["194.9"])),
        ("Kitchen", "Garden", (["Kitchen"], ["Garden"])),
        ("red oak 120 cm", "blue oak 140 cm", (["red", "2"], ["blue", "4"])),
        ("a " + "long text " * 100, "a very " + "long text " * 100, ([""], ["very "])),
    ],
)
def test_highlight_marks_what_differs(one, other, marked):
    assert tuple(runs[1::2] for runs in highlight(one, other, 0, 300)) == marked


@settings(deadline=None)
@given(*[st.text("ab ", max_size=120)] * 4)
def test_highlight_loses_no_character_and_always_marks_a_difference(head, old, new, tail):
    one, other = head + old + tail, head + new + tail
    start = display.window_start(one, other, 100)
    runs = highlight(one, other, start, 100)
    assert ["".join(side) for side in runs] == [one[start : start + 100], other[start : start + 100]]
    assert any(runs[0][1::2] + runs[1][1::2]) == (one != other)
