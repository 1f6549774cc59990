"""diffly or datacompy on two files. Prints created, updated and deleted.

Arguments: the tool, the two files, the keys and the excluded field.
"""

import sys

import polars as pl

tool, old, new, keys, excluded = sys.argv[1:]
readers = {"csv": pl.scan_csv, "jsonl": pl.scan_ndjson, "parquet": pl.scan_parquet, "xlsx": pl.read_excel}
# Read once: on lazy frames each count would read the files again.
left, right = (readers[path.rpartition(".")[2]](path).lazy().drop(excluded).collect() for path in (old, new))
if tool == "diffly":
    from diffly import compare_frames

    found = compare_frames(left, right, primary_key=keys.split(","))
    print(found.num_rows_right_only(), found.num_rows_joined_unequal(), found.num_rows_left_only())
else:
    from datacompy import PolarsCompare

    found = PolarsCompare(left, right, join_columns=keys.split(","))
    print(len(found.df2_unq_rows), len(found.intersect_rows) - found.count_matching_rows(), len(found.df1_unq_rows))
