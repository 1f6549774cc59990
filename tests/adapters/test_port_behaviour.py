import io
import json
from types import SimpleNamespace

import pytest

from changegate.limits import MIB
from changegate.ports import Item, Key, Message
from tests.simulation.memory import MemoryBlobs, MemoryTable
from tests.support.gate import Gate


@pytest.fixture(params=["aws", "embedded", "simulated"])
def store(request):
    if request.param == "simulated":
        return SimpleNamespace(table=MemoryTable(), blobs=MemoryBlobs(lambda: 0))
    return request.getfixturevalue("aws" if request.param == "aws" else "ports")


def read(blobs, key, start=0, end=None, **options):
    with blobs.open(key, start, end, **options) as stream:
        return stream.read() if end is None else stream.read(end - start)


def test_items_come_back_whole_in_batches_of_any_size(store, name):
    items = [Item(Key(name, f"é{n:03}"), bytes([n]) * n, "t" * (n % 2), n or None) for n in range(130)]
    store.table.put(items)
    store.table.delete([item.key for item in items[100:]] + [Key(name, "absent")])
    assert store.table.get([item.key for item in items]) == {item.key: item for item in items[:100]}
    assert list(store.table.query(name, "é010", "é020")) == items[10:21]
    assert store.table.get([]) == {}


def test_a_swap_is_conditional_and_all_or_nothing(store, name):
    table, a, b = store.table, Key(name, "a"), Key(name, "b")
    assert table.swap([(Item(a, b"1", "t1", listed=True), None)])
    assert not table.swap([(Item(a, b"2", "t2"), None)])
    assert not table.swap([(Item(b, b"2", "t2"), None), (Item(a, b"2", "t2"), "other")])
    assert not table.swap([(Item(b, b"2", "t2"), "t1")])
    assert {key: item.data for key, item in table.get([a, b]).items()} == {a: b"1"}
    assert table.swap([(Item(b, b"3", "t3"), None), (Item(a, b"3", "t3", listed=True), "t1")])
    assert [key for key in table.listed() if key.partition == name] == [a]
    assert (table.remove(a, "t1"), table.remove(a, "t3"), table.remove(a, "t3")) == (False, True, False)


def test_objects_are_read_listed_and_deleted(store, name):
    blobs = store.blobs
    for key, data in (("b", b"0123456789"), ("a/é +", io.BytesIO(b"x")), ("c", b"")):
        blobs.put(f"{name}/{key}", data)
    assert (read(blobs, f"{name}/b", 2, 5), read(blobs, blobs.uri(f"{name}/b"), 8)) == (b"234", b"89")
    assert read(blobs, f"{name}/c", like=blobs.stat(f"{name}/c")) == b""
    for prefix in (f"{name}/", blobs.uri(f"{name}/")):
        assert [blob[:2] for blob in blobs.list(prefix)] == [
            (prefix + "a/é +", 1),
            (prefix + "b", 10),
            (prefix + "c", 0),
        ]
    blobs.delete([f"{name}/b", f"{name}/absent"])
    assert blobs.stat(f"{name}/b") is None
    with pytest.raises(FileNotFoundError):
        blobs.open(f"{name}/b")


def test_an_overwritten_object_is_never_read_as_the_old_one(store, name):
    store.blobs.put(name, b"old")
    old = store.blobs.stat(name)
    store.blobs.put(name, b"newer")
    if old.version:
        assert read(store.blobs, name, like=old) == b"old"
    else:
        with pytest.raises(FileNotFoundError):
            read(store.blobs, name, like=old)


@pytest.mark.parametrize("sizes", [(3, 0, 4), (MIB, 17 * MIB, 0, 6 * MIB, 7)])
def test_objects_of_any_size_are_put_and_joined(store, name, sizes):
    parts = {f"{name}/{n}": (bytes(range(n, 251)) * (size // 200 + 1))[:size] for n, size in enumerate(sizes)}
    for key, data in parts.items():
        store.blobs.put(key, io.BytesIO(data))
    store.blobs.join(f"{name}.all", [store.blobs.stat(key) for key in parts])
    assert read(store.blobs, f"{name}.all") == b"".join(parts.values())


def test_messages_arrive_as_they_were_sent(aws, ports, emulator):
    bodies = [{"n": n, "text": "é😀"} for n in range(10)]
    messages = [Message(json.dumps(body, ensure_ascii=False).encode(), "e", "g") for body in bodies]
    for each in (aws, ports):
        assert not each.queues.send(each.queue_addresses["created"], messages)
    assert emulator.drain()["created"] == Gate(ports).take() == bodies


def test_half_a_line_left_by_a_killed_sender_is_dropped(ports):
    ports.queues.send("created", [Message(b"1", "e", "g")])
    with open(ports.queues.path("created"), "ab") as file:
        file.write(b'{"cut')
    ports.queues.send("created", [Message(b"2", "e", "g")])
    assert Gate(ports).take() == [1, 2]
