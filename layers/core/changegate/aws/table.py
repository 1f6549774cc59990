"""The table, in DynamoDB."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from botocore.exceptions import ClientError

from changegate.aws.clients import Clients, backoff, code_of, translated
from changegate.ports import Item, Key, overlapped

T = TypeVar("T")
R = TypeVar("R")
Json = dict[str, Any]
_INDEX = "collections"
_BATCHES_AT_ONCE = 8


class DynamoTable:
    def __init__(self, clients: Clients, name: str) -> None:
        self._clients, self._name = clients, name

    def get(self, keys: Sequence[Key]) -> dict[Key, Item]:
        return {item.key: item for items in _in_batches(self._get_batch, keys, 100) for item in items}

    def put(self, items: Sequence[Item]) -> None:
        _in_batches(self._write_batch, [{"PutRequest": {"Item": _attributes(item)}} for item in items], 25)

    def delete(self, keys: Sequence[Key]) -> None:
        _in_batches(self._write_batch, [{"DeleteRequest": {"Key": _key(key)}} for key in keys], 25)

    def swap(self, changes: Sequence[tuple[Item, str | None]]) -> bool:
        puts = [
            {"TableName": self._name, "Item": _attributes(item)} | _if_token(expected, item.token)
            for item, expected in changes
        ]
        if len(puts) == 1:
            return self._conditionally("put_item", puts[0])
        return self._conditionally("transact_write_items", {"TransactItems": [{"Put": put} for put in puts]})

    def remove(self, key: Key, token: str) -> bool:
        return self._conditionally("delete_item", {"TableName": self._name, "Key": _key(key)} | _if_token(token, token))

    def query(self, partition: str, first: str, last: str) -> Iterator[Item]:
        values = {":pk": {"S": partition}, ":first": {"S": first}, ":last": {"S": last}}
        return map(_item, self._query("pk = :pk AND sk BETWEEN :first AND :last", values, ConsistentRead=True))

    def listed(self) -> Iterator[Key]:
        found = self._query("listed = :listed", {":listed": {"S": "y"}}, IndexName=_INDEX)
        return (Key(one["pk"]["S"], one["sk"]["S"]) for one in found)

    def _query(self, condition: str, values: Json, **more: Any) -> Iterator[Json]:
        with translated():
            pages = self._clients["dynamodb"].get_paginator("query")
            for page in pages.paginate(
                TableName=self._name, KeyConditionExpression=condition, ExpressionAttributeValues=values, **more
            ):
                yield from page["Items"]

    def _get_batch(self, keys: Sequence[Key]) -> list[Item]:
        left, items = {self._name: {"Keys": list(map(_key, keys)), "ConsistentRead": True}}, list[Item]()
        with translated():
            for _ in backoff("reads"):
                answer = self._clients["dynamodb"].batch_get_item(RequestItems=left)
                items += map(_item, answer["Responses"].get(self._name, ()))
                if not (left := answer.get("UnprocessedKeys")):
                    break
        return items

    def _write_batch(self, requests: Sequence[Json]) -> None:
        left = {self._name: requests}
        with translated():
            for _ in backoff("writes"):
                if not (left := self._clients["dynamodb"].batch_write_item(RequestItems=left).get("UnprocessedItems")):
                    break

    def _conditionally(self, operation: str, request: Json) -> bool:
        with translated():
            try:
                getattr(self._clients["dynamodb"], operation)(**request)
            except ClientError as error:
                reasons = {reason.get("Code") for reason in error.response.get("CancellationReasons", ())}
                lost = code_of(error) in ("ConditionalCheckFailedException", "TransactionConflictException")
                if lost or reasons & {"ConditionalCheckFailed", "TransactionConflict", "ThrottlingError"}:
                    return False
                raise
        return True


def _in_batches(call: Callable[[Sequence[T]], R], inputs: Sequence[T], size: int) -> list[R]:
    batches = [inputs[start : start + size] for start in range(0, len(inputs), size)]
    return list(map(call, batches) if len(batches) < 2 else overlapped(call, batches, _BATCHES_AT_ONCE))


def _if_token(expected: str | None, own: str) -> Json:
    """Our own token passes too: the SDK repeats a write whose reply was lost, and that is not a lost race."""
    unchanged = "attribute_not_exists(pk)" if expected is None else "#token = :expected"
    values = {":own": {"S": own}} | ({} if expected is None else {":expected": {"S": expected}})
    return {
        "ConditionExpression": f"{unchanged} OR #token = :own",
        "ExpressionAttributeNames": {"#token": "token"},
        "ExpressionAttributeValues": values,
    }


def _key(key: Key) -> Json:
    return {"pk": {"S": key.partition}, "sk": {"S": key.name}}


def _attributes(item: Item) -> Json:
    attributes = _key(item.key) | {"data": {"B": item.data}}
    if item.token:
        attributes["token"] = {"S": item.token}
    if item.expires_s is not None:
        attributes["expires"] = {"N": str(item.expires_s)}
    if item.listed:
        attributes["listed"] = {"S": "y"}
    return attributes


def _item(attributes: Json) -> Item:
    return Item(
        Key(attributes["pk"]["S"], attributes["sk"]["S"]),
        attributes["data"]["B"],
        attributes.get("token", {}).get("S", ""),
        int(attributes["expires"]["N"]) if "expires" in attributes else None,
        "listed" in attributes,
    )
