"""Two nights of a made-up catalogue, in any format and shape. Files are made once and kept in .bench/data."""

from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import xlsxwriter

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".bench"
VOLATILE = "lastSeenAt"
_WORDS = "steel oak linen compact outdoor classic modular heavy light folding cordless matte round spare deluxe"
_FOREIGN = "größe café 東京 стол ñandú żółć ελιά smörgås 椅子 naïve øre çay łódź привет déjà"


@dataclass(frozen=True)
class Catalogue:
    """From the first night to the second, 0.5% of the records are updated, 0.125% created and 0.125% deleted."""

    records: int
    kind: str = "csv"
    shape: str = "plain"

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def keys(self):
        return ["brand", "sku"] if self.shape == "composite" else ["sku"]

    def night(self, number):
        path = HOME / "data" / f"{self.shape}-{self.records}-{number}.{self.kind}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            _write(self._select(number), self.kind, unfinished := path.with_name("unfinished"))
            unfinished.rename(path)
        return path

    def remove(self):
        for path in (HOME / "data").glob(f"{self.shape}-{self.records}-?.{self.kind}"):
            path.unlink()

    def _select(self, night):
        words = (_FOREIGN if self.shape == "non-ascii" else _WORDS).split()

        def text(salt, count, gap=" "):
            return f" || '{gap}' || ".join(
                f"{words}[1 + (hash(n, {salt}, {k}) % {len(words)})::INT]" for k in range(count)
            )

        changed = "true" if self.shape == "all-changed" else "hash(n, 0) % 200 = 0"
        columns = {
            "sku": "md5(n::VARCHAR)::UUID::VARCHAR" if self.shape == "uuid" else "printf('SKU-%09d', n)",
            "name": f"upper({text(1, 3)}) || ' '" if self.shape == "recased" and night else text(1, 3),
            "brand": text(2, 1),
            "category": text(3, 2, "/"),
            "price": "(hash(n, 4) % 100000) / 100",
            "currency": "'EUR'",
            "stock": f"(hash(n, 5) % 1000)::INT + {night} * ({changed})::INT",
            "active": "hash(n, 6) % 9 > 0",
            "ean": "(1000000000000 + hash(n, 7) % 8999999999999)::VARCHAR",
            "description": text(8, 8, ", " if self.shape == "quoted" else " "),
            "releasedOn": "(DATE '2020-01-01' + (hash(n, 9) % 2000)::INT)::VARCHAR",
            VOLATILE: f"strftime(TIMESTAMP '2026-01-0{night + 1}' + to_seconds(n % 86400), '%Y-%m-%dT%H:%M:%SZ')",
        }
        if self.shape == "wide":
            columns |= {f"attribute{k}": f"(hash(n, 10, {k}) % 10000)::INT" for k in range(188)}
        if "json" in self.kind and self.shape != "flat":
            size = "{'width': (hash(n, 11) % 2000) / 10, 'height': (hash(n, 12) % 200)::INT}"
            depth = 20 if self.shape == "deep" else 0
            columns |= {"size": "{'in': " * depth + size + "}" * depth, "tags": f"[{text(13, 1)}, {text(14, 1)}]"}
        rows = f"FROM range({self.records + night * self.records // 800}) t(n) WHERE {1 - night} OR n % 800 > 0"
        order = f"ORDER BY hash(n, 15, {night})" * (self.shape == "uuid")
        return f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in columns.items())} {rows} {order}"


def _write(select, kind, path):
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        if kind != "xlsx":
            form = {"csv": "csv", "jsonl": "json", "json": "json, ARRAY true", "parquet": "parquet"}[kind.split(".")[0]]
            database.execute(
                f"COPY ({select}) TO '{path}' (FORMAT {form}{', COMPRESSION gzip' * kind.endswith('.gz')})"
            )
            return
        result = database.sql(select)
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([result.columns, *result.fetchall()]):
                sheet.write_row(number, 0, row)
