import json

import pytest

from changegate import demo
from changegate.errors import ValidationError
from tests.stack.calls import csv_of


def test_the_catalogue(capsys):
    assert demo.run(None, None, {}, False) == 0
    assert "3 created, 5 updated, 2 deleted, 993 unchanged" in capsys.readouterr().out


def test_two_files_are_keyed_by_their_first_column(tmp_path, capsys):
    (tmp_path / "old.csv").write_text(csv_of([1, 2]).replace("id", "sku"))
    (tmp_path / "new.csv").write_text(csv_of([2, 3], "b").replace("id", "sku"))
    demo.run(str(tmp_path / "old.csv"), str(tmp_path / "new.csv"), {}, True)
    queues = json.loads(capsys.readouterr().out.splitlines()[-1])["uploads"][1]["queues"]
    assert [message["key"]["sku"] for messages in queues.values() for message in messages] == ["3", "2", "1"]


def test_without_moto_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(demo, "find_spec", lambda name: None)
    with pytest.raises(ValidationError, match="demo extra"):
        demo.run(None, None, {}, False)
