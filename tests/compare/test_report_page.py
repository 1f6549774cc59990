"""The page as Chromium shows it, with its content security policy in force."""

import json
import os
import select
import shutil
import signal
import subprocess
from decimal import Decimal
from itertools import count

import pytest

from changegate.comparing.findings import Finding
from changegate.equality.paths import ABSENT
from tests.compare.test_reports import mismatch, missing, report_of, written

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)


class Browser:
    """One tab, driven over the DevTools pipe: JSON messages that end in NUL, on descriptors 3 and 4."""

    def __init__(self, program, folder):
        command = [program, *FLAGS.split(), f"--user-data-dir={folder / 'profile'}"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self.folder, self.numbers, self.unread, self.events, self.tab = folder, count(1), b"", [], {}

    def start(self):
        target = self.call("Target.createTarget", url="about:blank")
        self.tab = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def stop(self):
        with self.process:
            os.killpg(self.process.pid, signal.SIGKILL)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 60)[0], "Chromium does not answer"
            chunk = self.process.stdout.read(1 << 16)
            assert chunk, "Chromium has exited"
            self.unread += chunk
        raw, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(raw)
        self.events.append(message.get("method"))
        return message

    def call(self, method, **params):
        number = next(self.numbers)
        self.process.stdin.write(
            json.dumps({"id": number, "method": method, "params": params} | self.tab).encode() + b"\0"
        )
        while (message := self.receive()).get("id") != number:
            pass
        return message["result"]

    def open(self, report):
        path = self.folder / f"{next(self.numbers)}.html"
        path.write_bytes(written("html", report))
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while "Page.loadEventFired" not in self.events:
            self.receive()
        # A breach of the policy is logged, so this also shows that the page asks for nothing.
        assert not {"Runtime.exceptionThrown", "Log.entryAdded"} & set(self.events)

    def run(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map((one) => one.textContent)")

    def click(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).click()")

    def search(self, text):
        self.run("document.getElementById('search').select()")
        self.call("Input.insertText", text=text)

    def keys(self):
        return self.texts("#list tbody th b")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium")
    if not program and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    assert program, "CI needs chromium on PATH"
    browser = Browser(program, tmp_path_factory.mktemp("browser"))
    try:
        browser.start()
        yield browser
    finally:
        browser.stop()


def catalogue():
    return report_of(
        [
            Finding("A", "matched", 1, 1, {"id": "A", "v": "Stool"}, {"id": "A", "v": "Stool"}),
            mismatch("Oak table", "Oak desk", key="B"),
            mismatch(10, 12, key="C", field="price"),
            missing("D", v="Lamp", colour="red", size="S", material="Pale oak"),
            Finding("E", "extra", None, 5, None, {"id": "E", "v": "Rug"}),
            Finding("B", "duplicate", None, 6, None, {"id": "B"}),
        ]
    )


def test_differences_come_first_with_their_row_numbers(browser):
    browser.open(catalogue())
    assert browser.keys() == ["B", "C", "D", "E", "B"]
    assert browser.texts("#list tbody:first-of-type small span") == ["source line 2", "target row 3"]
    assert browser.texts("#list tbody:first-of-type mark") == ["table", "desk"]


def test_filter_by_status_and_by_field(browser):
    browser.open(catalogue())
    for status, keys in (("matched", ["A"]), ("missing", ["D"]), ("extra", ["E"]), ("mismatch", ["B", "C"])):
        browser.click(f"button[value={status}]")
        assert browser.keys() == keys
        assert browser.run("document.querySelector('[aria-pressed=true]').value") == status
    browser.run("field.selectedIndex = 2; field.dispatchEvent(new Event('change'))")
    assert browser.keys() == ["C"]


def test_search_ignores_case_and_shows_the_field_it_found(browser):
    browser.open(catalogue())
    browser.search("OAK")
    assert browser.keys() == ["B", "D"]
    assert "Pale oak" in browser.texts("#list td")
    browser.click("button[value=missing]")
    assert browser.keys() == ["D"]
    browser.search("walnut")
    assert (browser.keys(), browser.texts("#showing")) == ([], ["No records found."])


def test_a_record_opens_to_its_other_fields(browser):
    browser.open(catalogue())
    assert browser.texts("tbody.missing .field") == ["v", "colour"]
    browser.click("tbody.missing .toggle")
    assert browser.texts("tbody.missing .field") == ["v", "colour", "size", "material"]


def test_markup_in_the_data_is_shown_as_text(browser):
    evil = '"></title></script><!--<script>window.hit=1</script><img src=x onerror="window.hit=1">'
    hints = {evil: {"nullValues": [evil]}}
    browser.open(report_of([mismatch(evil, 1, key=evil, field=evil)], evil, source_only_fields=[evil], hints=hints))
    assert browser.run("[window.hit ?? 0, document.images.length, document.scripts.length]") == [0, 0, 3]
    for place in ("#list tbody th b", "#list .field", "#list .source", "header b", ".fields th", ".chip"):
        assert browser.texts(place)[0] == evil


def test_the_policy_stops_any_other_script(browser):
    browser.open(catalogue())
    browser.run("document.body.append(Object.assign(document.createElement('script'), {text: 'window.hit = 1'}))")
    assert browser.run("window.hit ?? 0") == 0


def test_invisible_differences_are_visible_and_numbers_exact(browser):
    cases = [
        ("a", "a ", "a", "aspace"),
        ("a b", "a\u00a0b", "aspaceb", "ano-break spaceb"),
        ("a", "a\u200d", "a", "aU+200D"),
        (None, "", "no value (null)", "empty text"),
        (ABSENT, None, "no such field", "no value (null)"),
        (1, "1", "1number", "1text"),
        (2**64 + 1, Decimal("0.10000000000000000001"), "18446744073709551617", "0.10000000000000000001"),
    ]
    browser.open(report_of([mismatch(source, target) for source, target, *_ in cases]))
    assert list(zip(browser.texts("#list .source"), browser.texts("#list .target"))) == [case[2:] for case in cases]


def test_totals_stay_exact_when_the_records_are_capped(browser):
    findings = [mismatch(n, -n, key=f"k{n}") for n in range(1, 2101)] + [missing("last")]
    browser.open(report_of(findings, mismatches=1_234_567))
    assert browser.texts("#total-mismatch") == ["1,234,567"]
    assert "first 2,000 of 1,234,567 “Different” records" in browser.texts("#capped")[0]
    browser.click("#more")
    assert browser.texts("#showing") == ["Showing 200 of 1,234,568 records. This report holds 2,001 of the 1,234,568."]
    browser.search("last")
    assert browser.keys() == ["last"]
    assert "the rest were not searched" in browser.texts("#showing")[0]


def test_a_page_without_records_still_gives_its_verdict(browser):
    browser.open(report_of([], matched=3))
    assert (browser.texts("h1"), browser.texts("#records")) == (["All 3 records match"], [])
