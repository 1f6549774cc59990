"""The function that the paged sync asks for each page. Put your own API in the place of PRODUCTS."""

from typing import Any

PRODUCTS = [{"id": number, "name": f"Product {number}"} for number in range(1, 26)]
PAGE_SIZE = 10  # A page travels in the execution's state, which holds 256 KiB.


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    start = event["cursor"] or 0
    end = start + PAGE_SIZE
    return {"items": PRODUCTS[start:end], "cursor": end, "isLast": end >= len(PRODUCTS)}
