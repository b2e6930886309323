"""What the owner charges for extras: given as `fees`, or named in a note."""

import re
from collections.abc import Iterable
from contextlib import suppress

from chai_hf.dialogue.keys import EXTRAS, extra_kind
from chai_hf.dialogue.money import find_currency, parse_amount

Fees = tuple[tuple[str, float], ...]
"""Each kind of extra that has a charge, and that charge."""

CARRIAGE = frozenset({"delivery", "shipping"})
"""The ways for an item to reach a buyer who does not collect it. A sale has one at most."""

_CLAUSE_END = re.compile(r"[.;!]\s|\n")
_NUMBER = re.compile(r"(?P<before>[^\s\d]*) ?(?P<digits>\d(?:[\d.,]*\d)?) ?(?P<after>[^\s\d]*)")


def noted_fees(notes: Iterable[str], allowed: frozenset[str]) -> dict[str, float]:
    """The charge that a note names for each allowed extra: the first amount of money after its name, or else before."""
    fees: dict[str, float] = {}
    for sentence in (part for note in notes for part in _CLAUSE_END.split(note)):
        money = [found for found in _NUMBER.finditer(sentence) if find_currency(found[0])]
        for kind in allowed - {"free items", "refunds"} if money and extra_kind(sentence) else ():
            if named := re.search(rf"\b(?:{EXTRAS[kind]})", sentence, re.I):
                charge = next((found for found in money if found.start("digits") > named.start()), money[-1])
                with suppress(ValueError):
                    fees.setdefault(kind, parse_amount(charge["digits"]))
    return fees
