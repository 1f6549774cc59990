import csv
import gzip
import io
import random

import pytest

from changegate import limits
from changegate.errors import LimitError, SourceError, ValidationError

PLAIN = "id,town,code\n01,Århus,NA\n#2,,1.50\n"
RECORDS = [{"id": "01", "town": "Århus", "code": "NA"}, {"id": "#2", "town": "", "code": "1.50"}]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN,
        PLAIN.rstrip(),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\r", 1),
        *(PLAIN.replace(",", separator) for separator in (";", "\t", "|", ", ", "; ")),
        PLAIN.replace("\n", ",,\n"),
        ',"id","town","code"\n,"01","Århus","NA"\n,"#2","","1.50"\n',
        '"id", "town", "code"\n"01", "Århus", "NA"\n"#2", "", "1.50"\n',
        'Towns, by "size\nsep=,\n\n' + PLAIN,
        PLAIN.replace("\n#", "\n\n \n,,\n , ,\n,\n#") + "\n\n",
        PLAIN.replace("id,town", " id ,town "),
    ],
)
def test_spellings_of_one_table(read, text):
    assert read("a.csv", text) == RECORDS


def test_spaces_in_cells_are_kept(read):
    assert read("a.csv", "id,v\n1, x \n") == [{"id": "1", "v": " x "}]
    assert read("a.csv", "id, v\n1,  x \n") == [{"id": "1", "v": " x "}]


def test_a_quote_inside_an_unquoted_cell_is_text(read):
    assert read("a.csv", 'id,v\n1,5" disk\n2,"a,""b"""\n3,7"\n') == [
        {"id": "1", "v": '5" disk'},
        {"id": "2", "v": 'a,"b"'},
        {"id": "3", "v": '7"'},
    ]


def test_line_numbers_count_titles_blanks_and_breaks_in_cells(numbered):
    assert list(numbered("a.csv", 'title\nid,v\n1,"a\r\nb\nc"\n\n2,x\n')) == [3, 7]


def test_read_options(read):
    assert (
        read("a.txt", PLAIN.replace(",", "~").encode("utf-16"), format="csv", delimiter="~", encoding="utf-16")
        == RECORDS
    )
    assert read("a.csv", "id\n" + PLAIN, headerRow=2) == RECORDS
    assert read("A.CSV.GZ", gzip.compress(PLAIN.encode("cp1252")), encoding="cp1252") == RECORDS


def test_a_key_resolves_to_a_column_in_another_case(read):
    assert read("a.csv", "ID\n1\n") == [{"ID": "1"}]


@pytest.mark.parametrize("text", ["", "\n\n", "id,v\n", "id,v"])
def test_no_rows(read, text):
    assert read("a.csv", text) == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,v\n1,a\n2,a,b\n", "a.csv, line 3: the row has 3 cells but the header has 2"),
        ("id,v\n1,a\n2\n3,a,b\n", "line 3: the row has 1 cells"),
        ('id,v\n1,"a\nb"\n2,"c\n3,d\n', "line 4: a quote that opens here is never closed"),
        ('id,v\n1,"a"b\n', "line 2: text follows the closing quote"),
        ("id,v,v\n1,a,b\n", "repeats the column 'v'"),
        ("id,\n1,\n2,x\n", "line 3: column 2 has a value but no name"),
        (b"id,v\n1,a\n2,\xe5\n", "line 3: the bytes are not UTF-8 text.*'encoding'"),
        (b"id,\xe5\n1,a\n", "'encoding'"),
        ("id,v\n1,a\n".encode("utf-16"), "'encoding'"),
        (gzip.compress(b"id\n1\n"), "gzip"),
    ],
)
def test_refusals(read, content, words):
    with pytest.raises(SourceError, match=words):
        read("a.csv", content)


def test_other_refusals(read):
    with pytest.raises(ValidationError, match=r"key field 'id'.*'idx', 'v'.*Did you mean 'idx'"):
        read("a.csv", "idx,v\n1,2\n")
    with pytest.raises(SourceError, match="'klingon' is not an encoding"):
        read("a.csv", PLAIN, encoding="klingon")
    with pytest.raises(SourceError, match=r"\.parquet"):
        read("a.pdf", PLAIN)
    with pytest.raises(SourceError, match="not an encoding"):
        read("a.csv", PLAIN, encoding="hex")
    with pytest.raises(SourceError, match="cut off"):
        read("a.csv.gz", gzip.compress(PLAIN.encode())[:-3])


@pytest.mark.parametrize("seed", range(60))
def test_agrees_with_the_csv_module_wherever_blocks_are_cut(read, tiny_blocks, seed):
    chance = random.Random(seed)
    pieces = chance.sample(["a", "é", " ", ",", '"', "\n", "\r\n", "\x01", "7,8,9\n", '",', "\\"], 4)
    rows = [[str(n), *("".join(chance.choices(pieces, k=chance.randrange(9))) for _ in "ab")] for n in range(80)]
    out = io.StringIO()
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(out, quoting=quoting, lineterminator=chance.choice(["\n", "\r\n"])).writerows([["id", "a", "b"], *rows])
    assert [list(record.values()) for record in read("a.csv", out.getvalue())] == rows


def test_a_fault_far_into_a_file_names_its_line(read, tiny_blocks):
    with pytest.raises(SourceError, match="line 1002:"):
        read("a.csv", "id,v\n" + '1,"a\nb"\n' * 500 + "2\n" + "3,c\n" * 500)


def test_limits(read, monkeypatch):
    assert len(read("a.csv", "id,v\n1," + "x" * 10_000_000 + "\n2,y\n")) == 2
    assert len(read("a.csv", "id," + ",".join(map(str, range(2000))) + "\n" + "1," * 2000 + "1\n")[0]) == 2001
    with pytest.raises(LimitError, match="unpacks"):
        read("a.csv.gz", gzip.compress(b"id\n" + b" " * 10_000_000 + b"\n" + (b" " * 999 + b"\n") * 10_000))
    # Refused on the way, before the damaged end that would dilute the ratio.
    with pytest.raises(LimitError, match="unpacks"):
        read("a.csv.gz", gzip.compress(b"id\n" + (b"x" * 999 + b"\n") * 40_000) + b"?" * 1_000_000)
    monkeypatch.setattr(limits, "RECORD_BYTES", 500_000)
    for size in (600_000, 3_000_000):
        with pytest.raises(LimitError, match="larger than"):
            read("a.csv", "id,v\n1," + "x" * size + "\n")
