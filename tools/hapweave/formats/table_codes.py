"""What the cells of a genotype table mean: letters, A/H/B, allele indexes or dosages."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Call = tuple[str, str]  # two allele symbols
UNKNOWN = ""  # the symbol of an allele that was not called
NO_CALL = (UNKNOWN, UNKNOWN)
GAP = "-"  # a deletion at a marker that has an insertion or declares one, and otherwise not called

DOSAGE_CODINGS = {"012": (0, 1, 2), "-101": (-1, 0, 1), "123": (1, 2, 3), "01": (0, None, 1)}
CODINGS = ("letters", "ABH", "indexes", *DOSAGE_CODINGS)

_MISSING_WORDS = frozenset(
    [
        "",
        "NA",
        "N/A",
        "#N/A",
        "<NA>",
        "NAN",
        "NULL",
        "NONE",
        "NC",
        "NOCALL",
        "NO CALL",
        "MISSING",
        "FAILED",
        "---",
    ]
)
_MISSING_MARKS = re.compile(r"[N.?*XU](?:[/|: ]?[N.?*XU])?|-9(?:[.,]0+)?|-999?")
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
_PAIR = re.compile(r"(.)[/|: ]?(.)")
_INDEXES = re.compile(r"([\d.])[/|]([\d.])")
_SMALL_NUMBER = re.compile(r"[-+]?\d(?:[.,]\d*)?(?:E-\d+|E\+0+)?|\.\d+")
_CROSS = {"A": "00", "H": "01", "B": "11", "D": "0.", "C": "1."}  # D is "not B" and C "not A"
_DOSAGE_CALLS = (("0", "0"), ("0", "1"), ("1", "1"))


def is_missing(text: str) -> bool:
    return text.upper() in _MISSING_WORDS or bool(_MISSING_MARKS.fullmatch(text.upper()))


def small_number(text: str) -> float | None:
    return float(text.replace(",", ".")) if _SMALL_NUMBER.fullmatch(text.upper()) else None


def _from_letters(text: str) -> Call | None:
    pair = _PAIR.fullmatch(_IUPAC.get(text, text * 2 if len(text) == 1 else text))
    if not pair or not set(pair.groups()) <= set("ACGTID+-N0.?"):
        return None
    first, second = (UNKNOWN if symbol in "N0.?" else symbol for symbol in pair.groups())
    return first, second


def _from_cross(text: str) -> Call | None:
    pair = _PAIR.fullmatch(text)
    if pair and set(pair.groups()) <= {"A", "B"}:
        return str("AB".index(pair[1])), str("AB".index(pair[2]))
    if text in _CROSS:
        return _CROSS[text][0], _CROSS[text][1].strip(".")
    return None


def parse_call(text: str, coding: str) -> Call | None:
    """The alleles that a cell stands for, or None if it is no call of this coding."""
    text = text.upper()
    if is_missing(text):
        return NO_CALL
    if coding == "letters":
        return _from_letters(text)
    if text in ("-", "--", "-/-"):
        return NO_CALL
    if coding == "ABH":
        return _from_cross(text)
    if coding == "indexes":
        pair = _INDEXES.fullmatch(text)
        return (pair[1].strip("."), pair[2].strip(".")) if pair else None
    number = small_number(text)
    codes = DOSAGE_CODINGS[coding]
    return _DOSAGE_CALLS[codes.index(number)] if number is not None and number in codes else None


def looks_like_call(text: str, coding: str) -> bool:
    """Wider than `parse_call`: any dosage counts, so that a fractional one is refused and not skipped."""
    return parse_call(text, coding) is not None or (
        coding in DOSAGE_CODINGS and small_number(text) is not None
    )


def guess_family(counted: Sequence[tuple[str, int]]) -> str | None:
    """The coding that explains most of the counted cells; 012 stands for every kind of dosage."""

    def explained(coding: str) -> int:
        return sum(
            n for text, n in counted if looks_like_call(text, coding) and parse_call(text, coding) != NO_CALL
        )

    best = max(("letters", "ABH", "012", "indexes"), key=explained)
    return best if explained(best) else None


def guess_dosage_coding(texts: Iterable[str]) -> str:
    numbers = {small_number(text) for text in texts if not is_missing(text)} - {None}
    if -1 in numbers and 2 not in numbers:
        return "-101"
    return "01" if numbers == {0, 1} else "012"


@dataclass(frozen=True)
class Spelling:
    """How a table writes its calls, so that a filled one looks like the rest."""

    coding: str
    seen: dict[Call, str]  # the most frequent word for each call
    example: str  # the most frequent word of all
    example_text: str

    def word(self, call: Call) -> str:
        known = self.seen.get(call) or self.seen.get((call[1], call[0]))
        if known:
            return known
        if call[0] != call[1] and all(first == second for first, second in self.seen):
            return self.word((call[0], call[0]))  # this table has no way to write a heterozygote
        text = self._text(call)
        return self.example.replace(self.example_text, text.lower() if self.example_text.islower() else text)

    def _text(self, call: Call) -> str:
        if self.coding in DOSAGE_CODINGS:
            return str(DOSAGE_CODINGS[self.coding][call.count("1")])
        if len(self.example_text) > 1:
            symbols = ["AB"[int(symbol)] for symbol in call] if self.coding == "ABH" else call
            return self.example_text[1:-1].join(symbols)
        if self.coding == "ABH":
            return "AHB"[call.count("1")]
        letters = "".join(sorted(set(call)))
        return next((code for code, pair in _IUPAC.items() if pair == letters), letters)
