"""Numbers as people write them, in the plain form that the lexer reads. An ambiguous one becomes an unknown word."""

import re
from decimal import Decimal
from typing import Any

_UNKNOWN = "?"
_NUMBER = r"(?<![\w.])\d{1,20}(?:\.\d{1,20})?"
_PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．［］（）｛｝ＫＭＧ", "0123456789.[](){}KMG")
_RAISED_DIGITS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_UNITS = {"百": 100, "千": 1000, "万": 10**4, "十万": 10**5, "百万": 10**6, "千万": 10**7, "亿": 10**8}
_LATEX = {"times": "*", "cdot": "*", "le": "<=", "leq": "<=", "ge": ">=", "geq": ">=", "lt": "<", "gt": ">"}

_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+")
_BOUND_BEFORE = re.compile(
    r"(?:超过了?|[大小等]于|最[大小多少]\D{0,3}|[<>≤≥]=?|[~～至到]|than|exceeds?|most|least|to) ?-?$"
)
_RANGE_BEFORE = re.compile(
    r"(?:范围|区间|值域|[在∈]|属于|range(?: of \w+)?|\bin|within)[^\d(\[]{0,8}[(\[][^(\[)\]]*$", re.I
)
_OPEN_BRACKET = re.compile(r"[(\[{]([^(\[{)\]}]*)$")
_LOOK_BACK = 80  # characters


def _raised(match: re.Match[str]) -> str:
    """After a base other than 2 or 10, one raised digit may be the mark of a footnote."""
    base, exponent = match[1], match[2].translate(_RAISED_DIGITS)
    return f"{base}^{exponent}" if base in ("2", "10") or (base.isdigit() and exponent[1:]) else _UNKNOWN


def _scaled(number: str, factor: int) -> str:
    return f"{(Decimal(number) * factor).normalize():f}"


def _with_commas(match: re.Match[str]) -> str:
    """Commas between digits separate thousands, as in "65,535", or values, as in "[1,255]"."""
    text, groups = match[0], re.split("[,，]", match[0])
    before, after = match.string[max(0, match.start() - _LOOK_BACK) : match.start()], match.string[match.end() :]
    is_one_number = _THOUSANDS.fullmatch(",".join(groups)) is not None
    has_padding = any(len(group) == 3 and group.startswith("0") for group in groups[1:])
    in_range = _RANGE_BEFORE.search(before) is not None
    if in_range and "，" in text and "," in text:  # "[1，65,535]"
        return "，".join(end.replace(",", "") if _THOUSANDS.fullmatch(end) else end for end in text.split("，"))
    if is_one_number and "，" not in text and (has_padding or _BOUND_BEFORE.search(before)):
        return "".join(groups)
    if has_padding:
        return _UNKNOWN
    bracket = _OPEN_BRACKET.search(before)
    if bracket is None:
        return _UNKNOWN if is_one_number and ("，" not in text or _BOUND_BEFORE.search(before)) else text
    if is_one_number and "，" not in text and (re.search("(, |， ?)-?$", bracket[1]) or after.startswith((", ", "，"))):
        return "".join(groups) if in_range else _UNKNOWN  # the other values are separated in another way
    # A range has two ends, so one of the commas in "[1,65,535]" may separate thousands.
    is_whole_range = in_range and bracket[1] in ("", "-") and after.startswith(("]", ")"))
    return _UNKNOWN if is_whole_range and groups[2:] and _THOUSANDS.fullmatch(",".join(groups[1:])) else text


_REWRITES: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(pattern, re.A), plain)
    for pattern, plain in (
        (rf"\\({'|'.join(_LATEX)})(?![a-z])", lambda match: _LATEX[match[1]]),
        (r"\^ ?\{([^{}]{1,20})\}", r"^(\1)"),
        (r"\^\((-?\d+)\)", r"^\1"),
        (r"(\w{0,40})([⁰¹²³⁴-⁹⁻]+)", _raised),
        (r"\d+[¼-¾⅐-⅞①-⑳₀-₉]+", _UNKNOWN),
        (r"(?<![\w.])\d{1,3}(?:(?:[_'\u2009\u202f]|\\,|\{,\})\d{3})+\b", lambda match: re.sub(r"\D", "", match[0])),
        (r"(?<![\w.])\d+(?:[,，]\d+)+", _with_commas),
        (r"\b0[xX][0-9A-Fa-f]{1,16}\b", lambda match: str(int(match[0], 16))),
        (rf"({_NUMBER})[eE]\+?(\d\d?)\b", lambda match: _scaled(match[1], 10 ** int(match[2]))),
        (rf"({_NUMBER}) ?([十百千]?万|[百千亿])(?![\d万亿])", lambda match: _scaled(match[1], _UNITS[match[2]])),
        # At the end of a range of sizes, the pages that also give the number mean powers of 2.
        (r"(?<=\b[01]~)(\d{1,4})([KkM])\b", lambda match: _scaled(match[1], 1 << (20 if match[2] == "M" else 10))),
        # Elsewhere, K may be 1000, 1024 or the name of a size. Nor are Chinese numerals above nine read.
        (rf"{_NUMBER}(?:[KkMGWw]| ?[KkMG]i?B)\b", _UNKNOWN),
        (r"[\d一二两三四五六七八九]+(?:[十百千万亿]+[\d零一二两三四五六七八九]*)+|十[一二三四五六七八九]", _UNKNOWN),
    )
]


def with_plain_numbers(sentence: str) -> str:
    """Must run before Unicode normalisation, which makes 216 of 2¹⁶."""
    text = sentence.translate(_PLAIN_DIGITS)
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    return text
