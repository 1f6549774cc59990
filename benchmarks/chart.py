"""The ratios against the peers, as a bar chart in SVG."""

from html import escape

_BARS = []
_ROW, _LEFT, _UNIT = 24, 400, 60


def note(work, peer, ratio):
    if peer != "parsing alone":
        _BARS.append((f"{work} vs {peer}", ratio))


def write(path):
    if not _BARS:
        return
    width, height = _LEFT + int(_UNIT * max(ratio for _, ratio in _BARS)) + 70, _ROW * (len(_BARS) + 2) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="10" y="20" font-weight="bold">How many times as fast changegate is (the line is a tie)</text>',
    ]
    for row, (label, ratio) in enumerate(_BARS):
        top, colour = _ROW * (row + 1.5), "#2f6f9f" if ratio >= 1 else "#b5533c"
        parts += [
            f'<text x="{_LEFT - 8}" y="{top + 13}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{_UNIT * ratio:.0f}" height="17" fill="{colour}"/>',
            f'<text x="{_LEFT + _UNIT * max(1, ratio) + 6:.0f}" y="{top + 13}">{ratio:.1f}x</text>',
        ]
    parts.append(f'<path d="M{_LEFT + _UNIT} {_ROW + 6}V{height - 14}" stroke="#222" stroke-dasharray="3"/></svg>\n')
    path.write_text("\n".join(parts))
