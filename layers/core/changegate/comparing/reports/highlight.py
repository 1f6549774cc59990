"""Which characters of two texts differ."""

import re
from difflib import SequenceMatcher

from changegate.comparing.reports.display import shared_start

_TOKENS = re.compile(r"\w+|\W").findall
_AMOUNT = re.compile(r"-?(?:0|[1-9][0-9,]{0,10})(?:\.[0-9]{1,4})?").fullmatch
# Aligning takes time by the square of the tokens.
_MOST_TOKENS = 80


def highlight(one: str, other: str, start: int, characters: int) -> tuple[list[str], list[str]]:
    """The window of each text, split into runs that are by turns alike and different. The first may be empty.

    The texts must be alike before `start`.
    """
    # An amount is read as a whole: the last zero of 149.90 is not what sets it apart from 194.9.
    if one != other and _AMOUNT(one) and _AMOUNT(other):
        return ["", one, ""], ["", other, ""]
    tail = min(shared_start(one[::-1], other[::-1]), min(len(one), len(other)) - shared_start(one, other))
    end = start + characters
    if max(len(one), len(other)) <= end:
        return _align(one[start:], other[start:])
    # Two windows end at different places in what the texts share, which must not pass for a difference.
    stops = min(len(one) - tail, end), min(len(other) - tail, end)
    runs = _align(one[start : stops[0]], other[start : stops[1]])
    if max(len(one), len(other)) - tail > end and len(runs[0]) > 3 and not runs[0][-1] and not runs[1][-1]:
        for side in runs:
            side[-3:] = ["".join(side[-3:])]
    runs[0][-1] += one[stops[0] : end]
    runs[1][-1] += other[stops[1] : end]
    return runs


def _align(one: str, other: str) -> tuple[list[str], list[str]]:
    tokens = _TOKENS(one), _TOKENS(other)
    if max(map(len, tokens)) > _MOST_TOKENS:
        return _trim(one, other)
    runs = [""], [""]
    for change, *bounds in SequenceMatcher(None, *tokens, autojunk=False).get_opcodes():
        old, new = "".join(tokens[0][bounds[0] : bounds[1]]), "".join(tokens[1][bounds[2] : bounds[3]])
        pieces = ([old], [new]) if change == "equal" else _trim(old, new)
        # That "Kitchen" and "Garden" end alike is chance: words that share little differ as a whole.
        if change != "equal" and len(pieces[0][0] + pieces[0][2]) * 2 < max(len(old), len(new)):
            pieces = ["", old, ""], ["", new, ""]
        for side, (alike, *rest) in zip(runs, pieces):
            side[-1] += alike
            side += rest
    return runs


def _trim(one: str, other: str) -> tuple[list[str], list[str]]:
    head = shared_start(one, other)
    tail = shared_start(one[head:][::-1], other[head:][::-1])
    old, new = ([text[:head], text[head : len(text) - tail], text[len(text) - tail :]] for text in (one, other))
    return old, new
