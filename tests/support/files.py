"""Records as files of each format, and files as records."""

import csv
import gzip
import io
import json

import duckdb
import xlsxwriter

from changegate.errors import SourceError
from changegate.files.dataset import Dataset
from changegate.files.formats import File
from changegate.local.blobs import address_of
from changegate.options import ReadOptions, parse

FORMATS = ("csv", "tsv", "csv.gz", "json", "jsonl", "jsonl.gz", "xlsx", "parquet")


def cell_of(value):
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def write(path, records, names=None, **parquet):
    """Tables take their columns from `names`, or from the first record."""
    kind, names = path.name.removesuffix(".gz").rpartition(".")[2], names or list(records[0] if records else ())
    if kind == "xlsx":
        return workbook(path, Sheet=[names, *([record.get(name) for name in names] for record in records)])
    if kind == "parquet":
        return _parquet(path, records, names, **parquet)
    if kind in ("csv", "tsv"):
        out = io.StringIO()
        rows = ([cell_of(record.get(name)) for name in names] for record in records)
        csv.writer(out, delimiter="," if kind == "csv" else "\t").writerows([names, *rows])
        text = out.getvalue()
    else:
        text = json.dumps(records, indent=1) if kind == "json" else "".join(json.dumps(r) + "\n" for r in records)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm", "strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def _parquet(path, records, names, group_rows=100_000):
    sql = {str: "VARCHAR", bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE"}
    kinds = {name: {sql[type(r[name])] for r in records if r.get(name) is not None} for name in names}
    columns = {name: max(kinds[name], default="VARCHAR") for name in names}
    lines = write(path.with_suffix(".for-parquet.jsonl"), records)
    table = duckdb.read_json(str(lines), columns=columns, format="newline_delimited")
    table.write_parquet(str(path), row_group_size=group_rows)
    lines.unlink()
    return path


def read(ports, path, keys=("id",), **options):
    """Each record by its line, row or item number. Both passes must agree."""
    file = File(ports.blobs.stat(address_of(path)))
    with Dataset.of_files(ports, [file], parse(options, ReadOptions), keys, SourceError) as dataset:
        found = {}
        for places, records in list(dataset.scan(lambda batch, _: batch.as_records(), "")):
            found |= zip(map(dataset.number, places.tolist()), records)
            picked = dataset.visit(places[::3], lambda batch, *_: batch.as_records(), "")
            assert [record for some in picked for record in some] == records[::3]
        return found
