"""Two days of a made-up shop's export."""

import csv
import random
from pathlib import Path

CONFIGURATION = {"idField": "sku", "excludedFields": ["exportedAt"]}
_PRODUCTS = 1000
_MATERIALS = ("Oak", "Steel", "Linen", "Copper", "Cork", "Slate", "Wool", "Glass")
_THINGS = ("lamp", "stool", "shelf", "tray", "vase", "hook", "bench", "bowl")


def write(folder: Path) -> tuple[Path, Path]:
    """Overnight 3 products are added, 5 get a new price and 2 are withdrawn. Every row's exportedAt moves on."""
    chance = random.Random(1)
    products = [
        {
            "sku": f"P-{number:04}",
            "name": f"{chance.choice(_MATERIALS)} {chance.choice(_THINGS)}",
            "price": f"{chance.randrange(9, 200)}.90",
            "stock": str(chance.randrange(60)),
        }
        for number in range(1, _PRODUCTS + 4)
    ]
    monday = _export(folder / "monday.csv", products[:_PRODUCTS], "2026-03-02T02:00:00Z")
    touched = chance.sample(products[:_PRODUCTS], 7)
    for product in touched[:5]:
        product["price"] = f"{float(product['price']) * 0.8:.2f}"
    kept = [product for product in products if product not in touched[5:]]
    return monday, _export(folder / "tuesday.csv", kept, "2026-03-03T02:00:00Z")


def _export(path: Path, products: list[dict[str, str]], moment: str) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.DictWriter(file, [*products[0], "exportedAt"])
        rows.writeheader()
        rows.writerows(product | {"exportedAt": moment} for product in products)
    return path
