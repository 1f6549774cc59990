import msgspec
import pytest

from changegate.errors import SourceError, ValidationError
from changegate.filtering.uploads import Upload
from tests.support.gate import DAY, records


def status_of(results):
    return [result["summary"]["status"] for result in results]


def event_for(gate, key, items):
    return Upload(uri=gate.ports.blobs.uri(gate.put(key, items)), event_us=gate.ports.clock.now_us())


def test_an_upload_is_a_snapshot_with_a_result_and_its_repeat_changes_nothing(gate):
    gate.filter(records(1, 2))
    gate.take()
    upload = gate.upload("a.jsonl", records(1))
    assert gate.notify(upload) == gate.notify(upload)
    assert gate.changes() == [("deleted", "2")]
    assert gate.read(f"results/shop/{upload.run_id}.json")["summary"]["deleted"] == 1


def test_uploads_are_ordered_by_time_across_keys_and_by_sequencer_within_one(gate):
    older, newer = gate.upload("a.jsonl", records(1)), gate.upload("b.jsonl", records(2), "0100")
    assert status_of(gate.notify(newer) + gate.notify(older)) == ["COMPLETED", "STALE"]
    assert status_of(gate.notify(gate.upload("b.jsonl", records(3), "FF"))) == ["STALE"]


def test_an_upload_older_than_the_history_is_still_ordered_against_direct_snapshots(gate):
    upload = gate.upload("a.jsonl", records(1))
    gate.snapshot(records(1, 2))
    gate.wait(20 * DAY)
    assert status_of(gate.notify(upload)) == ["STALE"]


def test_a_refused_upload_is_recorded_and_can_be_approved_for_a_while(gate):
    gate.filter(records(1, 2))
    gate.configure(maxDeleteCount=0)
    upload = gate.upload("a.jsonl", records(1))
    gate.notify(upload)
    assert gate.read(f"results/shop/{upload.run_id}.json")["error"]["code"] == "DELETE_GUARD"
    assert gate.counts["RefusedUploads"] == 1
    assert gate.approve(upload.run_id)["deleted"] == ["2"]
    gate.wait(15 * DAY)
    with pytest.raises(ValidationError, match="has expired"):
        gate.approve(upload.run_id)


def test_match_claims_other_objects(gate):
    gate.configure(idField="sku", match=gate.ports.blobs.uri("acme/PRICES_*.jsonl"))
    assert gate.notify(event_for(gate, "acme/STOCK_1.jsonl", [{"sku": 2}])) == []
    assert gate.notify(event_for(gate, "acme/PRICES_1.jsonl", [{"sku": 1}]))[0]["created"] == [{"sku": 1}]


def test_with_multipart_only_the_marker_starts_a_run(gate):
    gate.configure(multipart=True)
    assert [gate.notify(gate.upload(f"day/{n}.jsonl", records(n))) for n in (1, 2)] == [[], []]
    assert gate.notify(gate.upload("day/_SUCCESS", []))[0]["created"] == records(1, 2)


def test_a_folder_marker_is_ignored(gate):
    upload = gate.upload("a.jsonl", records(1))
    assert gate.notify(msgspec.structs.replace(upload, uri=gate.ports.blobs.uri("incoming/shop/day/"))) == []


def test_an_event_repeated_after_its_approval_raises_no_new_alarm(gate):
    gate.configure(onDeleteGuard="hold")
    gate.notify(gate.upload("a.jsonl", records(1)))
    gate.notify(empty := gate.upload("b.jsonl", []))
    gate.approve(empty.run_id)
    gate.notify(empty)
    assert gate.read(f"results/shop/{empty.run_id}.json")["summary"]["deleted"] == 1
    assert gate.counts["HeldSnapshots"] == 1


def test_a_multipart_upload_is_approved_only_with_the_parts_that_were_refused(gate):
    gate.configure(multipart=True)
    gate.snapshot(records(*range(100)))
    gate.put("incoming/shop/day/1.jsonl", records(*range(30)))
    other = gate.put("incoming/shop/day/2.jsonl", records(*range(50, 100)))
    (refused,) = gate.notify(gate.upload("day/_SUCCESS", []))
    gate.ports.blobs.delete([other])
    for _ in range(2):
        with pytest.raises(SourceError, match="not those that this run began with"):
            gate.approve(refused["runId"])
    gate.put(other, records(*range(50, 100)))
    (refused,) = gate.notify(gate.upload("day/_SUCCESS", []))
    assert gate.approve(refused["runId"])["summary"]["deleted"] == 20


def test_approving_a_file_that_has_been_replaced_says_so(gate):
    gate.snapshot(records(1))
    upload = gate.upload("a.jsonl", [])
    gate.notify(upload := msgspec.structs.replace(upload, etag=gate.ports.blobs.stat(upload.uri).tag))
    gate.put("incoming/shop/a.jsonl", records(2))
    with pytest.raises(ValidationError, match="has been replaced"):
        gate.approve(upload.run_id)
