import json
import subprocess
import sys
from pathlib import Path

import pytest

import changegate
from changegate.cli import main, progress


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("old.csv").write_text("sku,price,seen\nA,1,mon\nB,2,mon\nC,3,mon\n")
    Path("new.csv").write_text("sku,price,seen\nA,1,tue\nB,2.0,tue\nD,\x1b[2J,tue\n")

    def call(line):
        code = main(line.split())
        printed = capsys.readouterr()
        return code, json.loads(printed.out) if "--json" in line and code != 2 else printed.out + printed.err

    return call


def test_filter_keeps_its_state_between_calls(run):
    options = "--master-key shop --id sku --exclude seen --state kept"
    assert (
        run(f"filter old.csv {options} --no-publish")[1]
        == "shop: 3 created, 0 updated, 0 deleted, 0 unchanged (0.0% skipped)\n"
    )
    code, answer = run(f"filter new.csv {options} --json")
    assert (code, answer["updated"], answer["deleted"]) == (0, [{"sku": "B", "price": "2.0", "seen": "tue"}], ["C"])
    assert json.loads(Path("kept/queues/deleted.jsonl").read_text())["id"] == "C"
    assert run("status --state kept")[1].startswith("shop: 3 records\n")
    assert run("invalidate --master-key shop --id A --id Z --state kept") == (0, "shop: 1 invalidated\n")
    assert run("status --master-key shop --state kept --json")[1]["records"] == 2


def test_flags_are_laid_over_the_config_file(run):
    Path("shop.json").write_text('{"masterKey": "shop", "idField": "price", "fieldTypes": {"price": "number"}}')
    for file in ("old.csv", "new.csv"):
        summary = run(f"filter {file} --config shop.json --id sku --exclude seen --type seen=boolean --json")[1][
            "summary"
        ]
    assert (summary["updated"], summary["unchanged"]) == (0, 2)


def test_a_held_run_says_how_to_approve_it(run):
    Path("empty.csv").write_text("sku,price,seen\n")
    run("filter old.csv --master-key shop --id sku")
    assert run("filter empty.csv --master-key shop --id sku")[1].startswith("DELETE_GUARD")
    held = run("filter empty.csv --master-key shop --id sku --on-delete-guard hold")[1]
    assert "3 deleted" in run(held.partition("changegate ")[2])[1]


def test_compare_has_the_exit_codes_of_diff(run):
    assert run("compare old.csv old.csv --key sku") == (
        0,
        "Identical: 3 source records, 3 target records\n           3  matched\n",
    )
    code, text = run("compare old.csv new.csv --key sku --exclude seen")
    assert code == 1
    assert 'B  price: "2" -> "2.0"' in text
    assert '{"fieldTypes": {"price": "number"}}' in text
    for line, words in (("old.csv none.csv --key sku", "COMPARISON_ERROR"), ("old.csv new.csv", "--key")):
        code, text = run(f"compare {line}")
        assert (code, words in text) == (2, True)
    assert not Path(".changegate").exists()


def test_values_cannot_steer_the_terminal(run):
    assert "\x1b" not in run("compare new.csv old.csv --key price")[1]


def test_compare_lists_matched_records_only_when_asked(run):
    line = "compare old.csv new.csv --key sku --fields price --tolerance price=1% --json"
    assert [one["key"] for one in run(line)[1]["detailedResult"]] == ["C", "D"]
    assert [one["key"] for one in run(f"{line} --include-matched")[1]["detailedResult"]] == ["A", "B", "C", "D"]


def test_reports(run):
    for kind in ("html", "csv", "xlsx"):
        assert run(f"compare old.csv new.csv --key sku --report out.{kind}")[1].endswith(f"Report: out.{kind}\n")
    assert "new.csv" in Path("out.html").read_text()
    assert "would overwrite" in run("compare old.csv new.csv --key sku --report new.csv")[1]
    assert ".xlsx" in run("compare old.csv new.csv --key sku --report out.pdf")[1]


def test_long_work_shows_a_bar_on_a_terminal(run, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_S", 0)
    assert "reading" not in run("compare old.csv old.csv --key sku")[1]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "reading the source" in run("compare old.csv old.csv --key sku")[1]


def test_the_python_api(run):
    result = changegate.compare("old.csv", [{"sku": "A", "price": 1.5}], keys="sku", excluded_fields="seen", findings=1)
    assert (result.brief.mismatches, result.brief.missing) == (1, 2)
    assert [(one.key, one.status, one.source_row) for one in result.findings] == [
        ("A", "mismatch", 2),
        ("B", "missing", 3),
    ]
    assert changegate.filter([{"id": 1}], master_key="m", id_field="id")["created"] == [{"id": 1}]
    assert changegate.status("m")["records"] == changegate.invalidate("m", [1]) == 1
    with pytest.raises(changegate.ChangegateError, match="externalIds"):
        changegate.invalidate("m", [])


def test_plain_files_load_no_heavy_library(run):
    script = "import sys, changegate; changegate.filter('old.csv', master_key='m', id_field='sku'); print(*sys.modules)"
    environment = {"PYTHONPATH": str(Path(changegate.__file__).parent.parent)}
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment).split()
    assert not {"boto3", "aws_lambda_powertools", "duckdb", "python_calamine"} & set(loaded)
