"""A small catalogue that changes from night to night, and what must be equal whichever path filtered it."""

import random

from changegate.snapshot.collection import Collection

# Cells that make a line inside quotes look like the start of a row.
NOTES = ["plain", 'say "hi", then', "two\nlines", "9,x,y\n" * 12, ",\n,", '"\n"', "é"]


def night(number, size=120):
    chance = random.Random(number)
    return [
        {"id": f"k{n}", "price": str(n + (number if chance.random() < 0.2 else 0)), "note": NOTES[n % len(NOTES)]}
        for n in range(3 * number, size + 3 * number)
    ]


def without_run(messages):
    fleeting = ("eventId", "version", "runId", "masterKey")
    kept = [{name: value for name, value in message.items() if name not in fleeting} for message in messages]
    return sorted(kept, key=lambda message: message["id"])


def snapshot_of(ports, master_key):
    collection = Collection(ports, master_key)
    collection.read()
    entries = collection.stack(collection.head).range(0, 1).live()
    return collection.head.count, entries.marks[:3].tolist(), entries.payloads()
