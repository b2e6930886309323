"""The words that logs use for speakers, moves, results and nothing at all."""

import math
import re
from functools import lru_cache
from typing import Any

from chai_hf.data.options import Options
from chai_hf.dialogue.keys import MESSAGE_TYPES, SPEAKERS, fold


def _table(**meanings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


ROLES = SPEAKERS | _table(
    buyer="enduser contact visitor lead shopper purchaser inbound incoming",
    seller="agent admin staff shop store dealer me outbound outgoing",
    system="platform marketplace notification moderator",
    note="note internal private internalnote privatenote",
)
_OF_OFFERS = _table(
    offer="made sent received submitted created placed new make counter countered",
    accept="accept accepted",
    decline="decline declined rejected refused denied",
    lapse="expire expired lapsed withdraw withdrawn withdrew retract retracted rescinded cancel cancelled canceled",
)
MOVES = (
    {
        spelling: move
        for word, move in _OF_OFFERS.items()
        for noun in ("offer", "counteroffer", "bestoffer", "bid")
        for spelling in (noun + word, word + noun)
    }
    | {word: move for word, move in _OF_OFFERS.items() if move != "offer"}
    | _table(
        message="message comment reply email sms audio voice file media gif location link incoming outgoing inbound "
        f"outbound public {' '.join(MESSAGE_TYPES)}",
        offer="offer counteroffer counter countered bid bestoffer",
        decline="rejectoffer offerreject",
        lapse="ordercancelled ordercanceled",
        reject="reject",
        quit="quit",
        refund="refund refunded refundissued orderrefunded paymentrefunded returned chargeback",
        note="note internal private internalnote privatenote internalcomment whisper draft deleted unsent reaction",
        system="system systemmessage notification notice activity autoreply readreceipt typing",
    )
)
RESULTS = _table(
    deal="deal sold sale yes y won win closedwon 1 true accept accepted offeraccepted agreed success successful "
    "purchased bought paid",
    no_deal="nodeal notsold unsold nosale no n lost loss closedlost 0 false reject rejected declined fail failed "
    "failure quit abandoned cancelled canceled ghosted walkedaway expired withdrawn noresponse noreply soldelsewhere",
    refund="refund refunded returned chargeback",
    unknown="unknown open pending ongoing inprogress active new closed solved resolved archived countered",
)
_NULLS = {"", "-", "--", "–", "—", "n/a", "#n/a", "na", "nan", "nat", "null", "none", "\\n", "<na>"}


def is_null(value: Any) -> bool:
    """Whether `value` is one of the ways in which exports write a missing number or label."""
    if isinstance(value, str):
        return value.strip().lower() in _NULLS
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_false(value: Any) -> bool:
    """Whether a filled cell says no."""
    return word_key(value) in ("false", "f", "no", "n", "0", "off", "falsch", "faux", "falso", "nein", "non")


def is_true(value: Any) -> bool:
    """Whether a filled cell says yes."""
    return word_key(value) in ("true", "t", "yes", "y", "1", "-1", "x", "on", "wahr", "vrai", "verdadero", "ja", "oui")


def word_key(value: Any) -> str:
    """A label as it is looked up: `"No-Deal "` is `"nodeal"` and `1.0` is `"1"`, but `"sold?"` is not `"sold"`."""
    return _key(str(value).strip())


@lru_cache(maxsize=4096)
def _key(text: str) -> str:
    if number := re.fullmatch(r"(-?\d+)(?:[.,]0+)?", text):
        return number[1]
    return text if re.search(r"\?|^[-\d.,]+$", text) else fold(text) or text


def read_result(value: Any) -> str | None:
    """What a stated result means, and `None` for a word that is not recognised."""
    return "unknown" if is_null(value) else RESULTS.get(word_key(value))


class Vocabulary:
    """The meanings of roles, types and outcomes: the user's, then the usual ones, then the user's for `*`."""

    def __init__(self, options: Options) -> None:
        self._words = {}
        for kind, usual in (("role", ROLES), ("type", MOVES), ("outcome", RESULTS)):
            own = options.mapping(f"{kind}s", usual)
            self._words[kind] = usual | {word_key(word): meaning for word, meaning in own.items()}

    def read(self, kind: str, word: Any) -> str | None:
        """What `word` means as a `role`, `type` or `outcome`, if it is known."""
        return self._words[kind].get(word_key(word)) or self._words[kind].get("*")
