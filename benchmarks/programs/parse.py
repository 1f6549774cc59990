"""Two files into Python values with the libraries that changegate reads them with, a process for each, and no more."""

import gc
import os
import sys

import msgspec

gc.disable()
path = sys.argv[1 if (child := os.fork()) else 2]
if path.endswith(".jsonl"):
    with open(path, "rb") as file:
        while lines := file.readlines(400_000):
            list(map(msgspec.json.decode, lines))
elif path.endswith(".xlsx"):
    from python_calamine import CalamineWorkbook

    CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
else:
    import duckdb

    rows = duckdb.connect(config={"threads": 1}).execute("FROM read_parquet(?)", [path])
    while rows.fetchmany(2048):
        pass
if child:
    os.waitpid(child, 0)
os._exit(0)
