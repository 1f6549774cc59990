import json
from itertools import permutations

from examples import consumer
from tests.stack.calls import items


def test_the_newest_version_wins_in_any_order_of_arrival(stack, name, monkeypatch):
    stack.clients["dynamodb"].create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "masterKey", "KeyType": "HASH"}, {"AttributeName": "id", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in ("masterKey", "id")],
    )
    monkeypatch.setenv("REPLICA_TABLE", name)
    for records in ([{"id": 1}, {"id": 2}], [{"id": 1, "price": 1.5}]):
        stack.invoke("FilterFunction", items(name, records, isLast=True, deleted=True))
    for number, queues in enumerate(permutations(stack.drain().values())):
        changes = [change | {"masterKey": str(number)} for queue in queues for change in queue]
        event = {"Records": [{"messageId": change["eventId"], "body": json.dumps(change)} for change in changes * 2]}
        assert consumer.handler(event, None) == {"batchItemFailures": []}
        rows = [consumer.replica().get_item(Key={"masterKey": str(number), "id": one})["Item"] for one in "12"]
        assert [json.loads(row.get("item", "null")) for row in rows] == [{"id": 1, "price": 1.5}, None]
