import zipfile
from datetime import date, datetime, time

import pytest
import xlsxwriter

from changegate.errors import LimitError, SourceError, ValidationError
from tests.support.files import workbook


def test_cells_keep_their_types(read, tmp_path):
    cells = {"id": "007", "n": 3.0, "sum": 0.1 + 0.2, "big": 1234567890123456789, "on": True, "blank": None}
    cells |= {"day": date(2026, 3, 4), "at": datetime(2026, 3, 4, 5, 6, 7), "time": time(5, 6)}
    workbook(tmp_path / "a.xlsx", Sheet=[list(cells), list(cells.values())])
    (record,) = read("a.xlsx")
    assert repr(record) == repr(
        {"id": "007", "n": 3, "sum": 0.3, "big": 1234567890123460000, "on": True, "blank": None}
        | {"day": "2026-03-04", "at": "2026-03-04T05:06:07", "time": "05:06:00"}
    )


def test_titles_blank_rows_and_empty_columns_are_not_data(numbered, tmp_path):
    workbook(
        tmp_path / "a.xlsx",
        Notes=[["read me"]],
        Data=[["Prices"], [], [None, " ID ", 2026], [None, 1, 2], [], [None, 3]],
    )
    assert numbered("a.xlsx") == {4: {"ID": 1, "2026": 2}, 6: {"ID": 3, "2026": None}}


def test_an_error_cell_is_its_text_and_not_a_blank(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["id", 1])
        sheet.write(0, 1, "v")
        sheet.write_formula(1, 1, "=1/0", None, "#DIV/0!")
    assert read("a.xlsx") == [{"id": 1, "v": "#DIV/0!"}]


def test_choosing_a_sheet(read, tmp_path):
    workbook(tmp_path / "a.xlsx", Old=[["id"], [1]], New=[["id"], [2]])
    assert read("a.xlsx", sheet="New") == read("a.xlsx", sheet=2) == [{"id": 2}]
    with pytest.raises(SourceError, match=r"'Old', 'New'.*'sheet'"):
        read("a.xlsx")
    with pytest.raises(SourceError, match="no sheet 'Other'"):
        read("a.xlsx", sheet="Other")
    with pytest.raises(ValidationError, match="key field 'sku'"):
        read("a.xlsx", keys=["sku"])


def test_damaged_workbooks(read, tmp_path):
    whole = workbook(tmp_path / "a.xlsx", Sheet=[["id"], [1]]).read_bytes()
    for content in (whole[:-100], b"id\n1\n", b""):
        with pytest.raises(SourceError, match="not a workbook"):
            read("b.xlsx", content)


@pytest.mark.parametrize("stray", ["XFD1048576", "Z1048576"])
def test_a_stray_cell_that_would_exhaust_memory(read, tmp_path, stray):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write(stray, 1)
    with pytest.raises(LimitError, match="stray cells"):
        read("a.xlsx")


def test_a_far_cell_that_is_only_formatted_is_no_obstacle(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["id", 1])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert read("a.xlsx") == [{"id": 1}]


def test_workbooks_that_unpack_too_far(read, tmp_path):
    with pytest.raises(LimitError, match="more memory"):
        read(workbook(tmp_path / "a.xlsx", Sheet=[["id"], *[["x" * 32_000]] * 40_000]).name)
    with zipfile.ZipFile(workbook(tmp_path / "b.xlsx", Sheet=[["id"]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(30_000_000))
    with pytest.raises(LimitError, match="unpacks"):
        read("b.xlsx")
