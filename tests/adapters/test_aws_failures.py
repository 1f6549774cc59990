"""What AWS does and moto does not: batches that fail in part, and writes that the SDK repeats."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from changegate.aws.queues import SqsQueues
from changegate.aws.table import DynamoTable
from changegate.errors import UnavailableError
from changegate.ports import Item, Key, Message
from tests.support.gate import Gate, records

MESSAGES = [Message(str(n).encode(), f"event-{n}", "group") for n in range(3)]


def failing(*rounds):
    """Queues whose nth batch fails with the nth mapping of entry to code, and the bodies of each batch."""
    batches = []

    def send_message_batch(QueueUrl, Entries):
        batches.append([entry["MessageBody"] for entry in Entries])
        codes = rounds[min(len(batches), len(rounds)) - 1]
        return {"Failed": [{"Id": entry, "Code": code} for entry, code in codes.items()]}

    return SqsQueues({"sqs": SimpleNamespace(send_message_batch=send_message_batch)}), batches


def test_failed_messages_are_sent_again_and_refused_ones_returned():
    queues, batches = failing({"0": "InvalidMessageContents", "2": "InternalError"}, {})
    assert queues.send("queue", MESSAGES) == MESSAGES[:1]
    assert batches == [["0", "1", "2"], ["2"]]


def test_a_message_that_keeps_failing_is_an_error(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with pytest.raises(UnavailableError):
        failing({"1": "KmsDisabled"})[0].send("queue", MESSAGES)


def test_a_fifo_queue_drops_a_redelivery(aws, emulator, name):
    sqs = emulator.clients["sqs"]
    url = sqs.create_queue(QueueName=f"{name}.fifo", Attributes={"FifoQueue": "true"})["QueueUrl"]
    aws.queues.send(url, MESSAGES + MESSAGES)
    assert emulator.take(f"{name}.fifo") == [0, 1, 2]


def test_unprocessed_keys_and_items_are_asked_for_again(emulator, aws_place, name):
    real, table_name = emulator.clients["dynamodb"], aws_place["table"]

    def write_one(RequestItems):
        first, *rest = RequestItems[table_name]
        real.batch_write_item(RequestItems={table_name: [first]})
        return {"UnprocessedItems": {table_name: rest} if rest else {}}

    def get_one(RequestItems):
        first, *rest = RequestItems[table_name]["Keys"]
        answer = real.batch_get_item(RequestItems={table_name: {"Keys": [first]}})
        return answer | {"UnprocessedKeys": {table_name: {"Keys": rest}} if rest else {}}

    table = DynamoTable({"dynamodb": SimpleNamespace(batch_write_item=write_one, batch_get_item=get_one)}, table_name)
    items = [Item(Key(name, str(n)), b"x") for n in range(3)]
    table.put(items)
    assert list(table.get([item.key for item in items]).values()) == items


def test_a_repeated_swap_recognises_its_own_success(aws, name):
    change = [(Item(Key(name, "a"), b"1", "mine"), None)]
    assert aws.table.swap(change) and aws.table.swap(change)


def test_a_missing_table_is_unavailable(emulator):
    with pytest.raises(UnavailableError, match="ResourceNotFound"):
        DynamoTable(emulator.clients, "absent").get([Key("a", "b")])


def test_forty_parallel_pages_finish_without_an_error(aws, emulator, name):
    gate = Gate(aws, name)
    gate.filter(records(*range(201), v=1), publish=False)

    def page(number):
        items = records(5 * number, v=2) + records(*range(5 * number + 1, 5 * number + 5), v=1)
        return gate.but().filter(items, runId="r", deleted=True, totalCount=200)["summary"]["status"]

    with ThreadPoolExecutor(40) as pool:
        assert sorted(pool.map(page, range(40))) == ["COMPLETED"] + ["OPEN"] * 39
    got = {kind: {int(message["id"]) for message in messages} for kind, messages in emulator.drain().items()}
    assert got == {"created": set(), "updated": set(range(0, 200, 5)), "deleted": {200}}
