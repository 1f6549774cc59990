"""The paged sync and the reconciliation, executed from their definitions."""

import pytest

from changegate.errors import LockedError, UnavailableError
from examples import pages
from tests.stack.calls import csv_of, failing, files, ids


@pytest.fixture
def sync(stack, name, monkeypatch):
    monkeypatch.setitem(stack.handlers, "pages", pages.handler)

    def run(products, **options):
        monkeypatch.setattr(pages, "PRODUCTS", products)
        return stack.execute("PagedSync", {"configuration": {"masterKey": name, "idField": "id", **options}})

    return run


def test_the_pages_of_a_sync_are_one_snapshot(stack, sync):
    products = pages.PRODUCTS
    assert sync(products)["output"]["status"] == "COMPLETED"
    assert len(stack.drain()["created"]) == 25
    assert sync([*products[1:20], {"id": 21, "name": "New"}, *products[21:]])["status"] == "SUCCEEDED"
    assert ids(stack) == [[], ["21"], ["1"]]


def test_a_sync_retries_a_busy_collection_and_a_page_whose_answer_was_lost(stack, sync):
    before, lost = [LockedError("busy.")], [UnavailableError("lost.")]

    def intercept(function, event, call):
        return failing("FilterFunction", lost)(function, failing("FilterFunction", before)(function, event, call), call)

    stack.intercept = intercept
    assert sync([{"id": 1}])["output"]["created"] == 1
    assert (before, lost, ids(stack)) == ([], [], [["1"], [], []])


def test_a_sync_whose_source_breaks_off_deletes_nothing(stack, sync):
    products = pages.PRODUCTS
    sync(products)
    stack.drain()
    stack.intercept = lambda function, event, call: 1 / 0 if event.get("cursor") else call()
    assert sync(products[1:])["error"] == "ZeroDivisionError"
    assert ids(stack) == [[], [], []]


@pytest.mark.parametrize(
    ("products", "error", "code"), [([], "TooManyDeletions", "DELETE_GUARD"), ([{}], "BadPage", "VALIDATION_ERROR")]
)
def test_a_sync_names_what_stopped_it(sync, products, error, code):
    sync([{"id": 1}])
    ended = sync(products)
    assert ended["error"] == error
    assert code in ended["cause"]


@pytest.mark.parametrize(("value", "last_state"), [("a", "In agreement"), ("b", "Handle differences")])
def test_a_reconciliation_survives_a_fault_and_branches(stack, value, last_state):
    stack.intercept = failing("CompareFunction", [UnavailableError("down.")])
    ended = stack.execute(
        "Reconciliation", files(stack.put("a.csv", csv_of([1])), stack.put("b.csv", csv_of([1], value)))
    )
    history = stack.clients["stepfunctions"].get_execution_history(executionArn=ended["executionArn"])["events"]
    entered = [event["stateEnteredEventDetails"]["name"] for event in history if "stateEnteredEventDetails" in event]
    assert (entered[-1], ended["output"]["briefResult"]["identical"]) == (last_state, value == "a")


@pytest.mark.parametrize(("request_", "error"), [({}, "BadRequest"), (files("no.csv", "no.csv"), "UnreadableFile")])
def test_a_reconciliation_does_not_retry_a_refusal(stack, request_, error):
    called = []
    stack.intercept = lambda function, event, call: called.append(function) or call()
    assert (stack.execute("Reconciliation", request_)["error"], len(called)) == (error, 1)


def test_a_sync_can_be_told_not_to_delete(stack, sync):
    sync([{"id": 1}, {"id": 2}])
    stack.drain()
    assert sync([{"id": 1}], deleted=False)["status"] == "SUCCEEDED"
    assert ids(stack) == [[], [], []]
