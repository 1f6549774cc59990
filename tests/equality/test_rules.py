import random
from collections import Counter

import numpy as np
import pytest

from changegate import marks
from changegate.batch import Columns, Records
from changegate.equality.fingerprint import canonical_json
from changegate.equality.paths import ABSENT
from changegate.equality.rules import FOLDS, Rules, fold_column
from changegate.equality.types import parser, spelled, spelled_column
from changegate.equality.values import decode_canonical, encode
from changegate.errors import ValidationError


def canonical(text, **rules):
    batch = Records(decode_canonical([text.encode()]), [b""])
    return canonical_json(Rules(**rules).apply(batch, Counter()))[0].decode()


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["1", "1.0", "1e0", "10E-1", "1.000000000000000000000"], "1"),
        (["0", "-0.0", "0e9"], "0"),
        (["1.50", "15e-1", "1.5000000000000000000"], "1.5"),
        (["1e30", "1000000000000000000000000000000.0"], "1" + "0" * 30),
        (["0.00001", "1.0e-5"], "0.00001"),
        (["1e-7", "0.00000010"], "1E-7"),
        (["0.1000000000000000000001"], "0.1000000000000000000001"),
        (["9007199254740993.0"], "9007199254740993"),
    ],
)
def test_one_spelling_for_each_number(spellings, expected):
    assert {canonical(f'{{"n": [{text}]}}') for text in spellings} == {f'{{"n":[{expected}]}}'}


def test_keys_are_sorted_and_text_is_composed():
    assert canonical('{"z": "e\\u0301", "e\\u0301": 1, "f": 2}') == '{"f":2,"z":"é","é":1}'


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"excluded": ("a.b",)}, '{"a":{"b":2},"v":[{"x":3,"y":4},{"y":5}]}'),
        ({"excluded": ("v.*.y", "a", "a.b")}, '{"v":[{"x":3},{}]}'),
        ({"excluded": ("*.b", "v.*")}, '{"a":{},"a.b":1,"v":[]}'),
        ({"included": ("v.*.x",)}, '{"v":[{"x":3},{}]}'),
        ({"included": ("a.b", "nothing.here")}, '{"a.b":1}'),
        ({"included": ("v",), "excluded": ("v.*.y",)}, '{"v":[{"x":3},{}]}'),
    ],
)
def test_paths(rules, expected):
    assert canonical('{"a.b": 1, "a": {"b": 2}, "v": [{"x": 3, "y": 4}, {"y": 5}]}', **rules) == expected


def test_rules_for_text_leave_keys_alone():
    text = '{"K": [" Stra\\u00dfe \\t 1", "null"]}'
    assert canonical(text, normalization="both", null_values=("NULL",)) == '{"K":["strasse 1",null]}'


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        *(
            ("number", text, 1234.5)
            for text in ("1,234.50", "$1,234.5", "1 234.5 €", "1'234.5", "+1234.50", "1.2345e3")
        ),
        *(("number", text, -1200) for text in ("(1,200)", "($1,200.00)", "-$1,200", "1200-", "\u22121200")),
        *(("number", text, ABSENT) for text in ("1,5", "0,500", "12%", "$", "1.2.3", "--1", "NaN", True, [1])),
        ("number", "12,34,567", 1234567),
        ("number:,", "1.234,5", 1234.5),
        ("number:,", "1.5", ABSENT),
        ("number:,", 1.5, 1.5),
        ("boolean", " Yes", True),
        ("boolean", 0, False),
        ("boolean", "maybe", ABSENT),
        ("date:%d.%m.%Y", "4.3.2026", "2026-03-04"),
        ("date:%d.%m.%Y", "2026-03-04", "2026-03-04"),
        ("date:%d.%m.%Y", "31.02.2026", ABSENT),
        ("datetime", "2026-03-04 06:06:07.9+01:00", "2026-03-04T05:06:07+00:00"),
        ("datetime", "2026-03-04", "2026-03-04T00:00:00+00:00"),
        ("set", ["b", {"x": 1}, "a", "b"], ["a", "b", {"x": 1}]),
        ("set", "a,b", ABSENT),
    ],
)
def test_types(kind, value, expected):
    assert repr(parser(kind)(value)) == repr(expected)


@pytest.mark.parametrize("kind", ["integer", "number:;", "date:dd.mm.yyyy", "date:%Q"])
def test_unknown_types(kind):
    with pytest.raises(ValidationError, match=kind):
        parser(kind)


def test_what_is_not_of_its_type_stands_and_is_counted():
    unparsed = Counter()
    batch = Rules(types=(("p", "number"),)).apply(Columns({"p": ["1.0", "", "ask"]}, 3), unparsed)
    assert (batch.cells["p"], unparsed) == ([1, "", "ask"], {"p": 1})


def test_what_a_cell_spells():
    cells = ["12.50", "-3", "1e3", "TRUE", "004", "1,000", " 1", "NaN", "null", "٣"]
    assert repr(list(map(spelled, cells))) == repr([12.5, -3, 1000, True, *cells[4:]])
    for column in (*([cell, "", "1.0", "false"] for cell in [*cells, "1.", "+1", "-", "truefalse"]), [""], []):
        assert repr(spelled_column(column)) == repr(list(map(spelled, column)))


@pytest.mark.parametrize("seed", range(100))
def test_columns_get_the_bytes_that_their_records_would(seed):
    chance = random.Random(seed)
    pieces = chance.sample(["a", "B", "ß", " ", "\t", "\u00a0", "e", "\u0301", '"', "\\", "\0", "\x1f", "1", ".0"], 5)

    def text():
        return "".join(chance.choices(pieces, k=chance.randrange(5)))

    typed = seed % 2 == 0
    values = [None, True, 1, 1.0, 1e22, 2.5e-9, 10**20] if typed else []
    names = ["n", "m", *{text() for _ in range(2)}]
    table = Columns({name: [chance.choice([text(), text(), *values]) for _ in range(6)] for name in names}, 6, typed)
    rules = Rules(
        excluded=chance.choice([(), ("m",)]),
        included=chance.choice([(), ("n", "m")]),
        normalization=chance.choice(list(FOLDS)),
        types=chance.choice([(), (("n", "number"),)]),
        null_values=chance.choice([(), ("A", "")]),
    )
    raws = list(map(encode, table.as_records()))
    as_records = rules.apply(Records(decode_canonical(raws), raws), Counter())
    assert canonical_json(rules.apply(table, Counter())) == canonical_json(as_records)
    cells = [text() for _ in range(9)]
    assert fold_column(cells, rules.normalization) == list(map(FOLDS[rules.normalization], cells))


def test_ids_that_share_a_key_stay_apart():
    colliding = np.array([[5, 5, 1, 5], [9 << 32, 7 << 32, 0, (9 << 32) + 1], [0] * 4, range(4)], np.uint64)
    wanted = np.array([[5, 5, 5], [9 << 32, 8 << 32, 7 << 32], [0] * 3, [0] * 3], np.uint64)
    assert marks.sort(colliding)[marks.PLACE].tolist() == [2, 1, 0, 3]
    assert marks.repeats(colliding).tolist() == [3]
    assert marks.find(wanted, colliding).tolist() == [2, -1, 1]
