import pytest

from changegate.errors import UnavailableError, ValidationError
from changegate.snapshot.collection import Collection
from tests.support.gate import ids_of, records


def test_every_call_renews_the_ttl_and_versions_outlive_it(gate):
    for _ in range(3):
        gate.filter(records(1), ttl=100)
        gate.wait(90)
    gate.wait(20)
    assert gate.status()["records"] == 0
    gate.filter(records(1), ttl=100)
    first, second = gate.take("created")
    assert first["version"] < second["version"]


def test_invalidating_records_and_the_collection(gate):
    assert gate.invalidate() == 0
    gate.filter(records(1, 2, 3))
    assert (gate.invalidate(externalId=1), gate.invalidate(externalIds=["1", "2", "9"])) == (1, 1)
    assert ids_of(gate.filter(records(1, 2, 3))["created"]) == [1, 2]
    assert gate.invalidate() == 3
    assert gate.filter([{"sku": 1}], idField="sku")["hasChanges"]


@pytest.mark.parametrize("which", [{}, {"externalIds": [1, 2]}])
def test_resend_keeps_the_ids(gate, which):
    gate.filter(records(1, 2))
    assert gate.invalidate(resend=True, **which) == 2
    answer = gate.snapshot(records(1))
    assert (answer["updated"], answer["deleted"]) == (records(1), ["2"])


@pytest.mark.parametrize(
    "slip", [{"externalId": None}, {"externalId": ""}, {"externalIds": []}, {"externalIds": None}, {"externalID": 1}]
)
def test_a_slip_never_wipes_a_collection(gate, slip):
    gate.filter(records(1))
    with pytest.raises(ValidationError):
        gate.invalidate(**slip)
    assert gate.status()["records"] == 1


def test_a_missing_chunk_is_an_error_that_invalidation_mends(gate):
    gate.filter(records(1))
    partition = f"layers#{Collection(gate.ports, 'shop').slug}"
    gate.ports.table.delete([item.key for item in gate.ports.table.query(partition, "0", "g")])
    with pytest.raises(UnavailableError, match="missing"):
        gate.but().filter(records(1))
    assert gate.but().invalidate() == 1
    assert gate.but().filter(records(1))["created"] == records(1)
