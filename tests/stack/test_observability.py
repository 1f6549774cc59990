"""What the functions tell CloudWatch, and what they load at a cold start."""

import json
import logging
import os
import re
import subprocess
import sys

import pytest

from changegate.aws.runtime import logger
from changegate.demo.template import PROJECT
from tests.stack.calls import SWEEP, csv_of, http, items


def test_alarms_and_the_dashboard_watch_metrics_that_are_published(stack, name, capsys, monkeypatch):
    monkeypatch.setattr("changegate.aws.queues.SqsQueues.send", lambda self, queue, messages: messages)
    stack.put(f"config/{name}.json", json.dumps({"onDeleteGuard": "hold", "maxDeleteCount": 0}))
    for text in (csv_of(range(101)), csv_of(range(100)), "id,value\n1\n"):
        stack.put(f"incoming/{name}/a.csv", text)
        stack.deliver_uploads()
    stack.invoke("FilterFunction", SWEEP)
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines() if '"_aws"' in line]
    published = {
        (group["Namespace"], metric["Name"], *(part for key in group["Dimensions"][0] for part in (key, line[key])))
        for line in lines
        for group in line["_aws"]["CloudWatchMetrics"]
        for metric in group["Metrics"]
    }
    alarms = stack.template.resources("AWS::CloudWatch::Alarm").values()
    watched = {(alarm["Namespace"], alarm["MetricName"], *alarm["Dimensions"][0].values()) for alarm in alarms}
    (dashboard,) = stack.template.resources("AWS::CloudWatch::Dashboard").values()
    for widget in json.loads(dashboard["DashboardBody"])["widgets"]:
        watched |= set(map(tuple, widget["properties"].get("metrics", ())))
    assert {metric for metric in watched if not metric[0].startswith("AWS/")} == published


def test_every_alarm_is_in_the_manual(stack):
    named = re.findall(r"\w+Alarm\b", (PROJECT / "docs/operations.md").read_text())
    assert set(named) == set(stack.template.resources("AWS::CloudWatch::Alarm"))


def test_records_stay_out_of_the_log(stack, name, caplog, capsys):
    conflict = [{"id": "secret", "value": value} for value in ("secret-1", "secret-2")]
    logger.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, logger.name):
        http(stack, "/filter", items(name, conflict))
        for text in (csv_of(["secret"]), "id,value\nsecret,1\nsecret,2\n"):
            stack.put(f"incoming/{name}/a.csv", text)
            stack.deliver_uploads()
    logger.removeHandler(caplog.handler)
    logged = str([vars(record) for record in caplog.records if record.name == logger.name]) + capsys.readouterr().out
    assert logged.count("VALIDATION_ERROR") >= 2
    assert "secret" not in logged


@pytest.mark.parametrize(
    ("function", "event"), [("filter", items("cold", [{"id": 1}])), ("invalidate", {"masterKey": "cold"})]
)
def test_an_inline_call_loads_nothing_heavy(stack, function, event):
    script = f"""
import sys, types, app
app.handler({event!r}, types.SimpleNamespace(aws_request_id="1", get_remaining_time_in_millis=lambda: 60_000))
print([name for name in ("duckdb", "python_calamine", "xlsxwriter", "aws_xray_sdk", "pydantic") if name in sys.modules])
"""
    environment = stack.template.functions()[f"{function.capitalize()}Function"]["Environment"]
    environment |= {"PYTHONPATH": str(PROJECT / "layers/core")}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=PROJECT / "functions" / function, env=os.environ | environment, text=True
    )
    assert printed.splitlines()[-1] == "[]"
