"""A platform's records of offers as the moves of the two sides."""

import re
from contextlib import suppress

from chai_hf.data.exports.chats import Chat, Row
from chai_hf.data.exports.words import MOVES, word_key
from chai_hf.data.options import Options
from chai_hf.dialogue.money import find_currency, parse_amount
from chai_hf.dialogue.schema import BUYER, SELLER, SYSTEM

NOTICE = "a platform's notice became the move that it reports"
LAPSED = "an offer expired or was withdrawn, and the chat went on"
STALE_ACCEPT = "an accept of an offer that had expired or been withdrawn was removed"
WENT_ON = "a reject before a later sale became a decline"
OWN_ACCEPT = "an accept logged under the side that made the offer was given to the other"

_OTHER = {BUYER: SELLER, SELLER: BUYER}
_AMOUNT = re.compile(r"(?:[^\w\s:(] ?|\b[A-Z]{3} ?)?(\d(?:[\d.,]*\d)?)(?: ?[^\w\s.!)]| ?[A-Z]{3}\b)?")
_OFFER = r"(?:(?:the|your|an?|their|his|her|this|buyer s|seller s|counter|best) )*(?:counter)?offer"
_PASSIVE = rf"{_OFFER}(?: was| has| been)* (?P<verb>\w+)(?: by(?: the)? (?P<who>\w+))?"
_ACTIVE = rf"(?:the )?(?P<who>\w+)(?: \w+)??(?: has| have)? (?P<verb>\w+(?:ed|de|nt|ew))(?: you)? {_OFFER}"
_REFUND = re.compile(r"\brefunded\b|\brefund(?: was| has| been)* (?:issued|processed|completed|sent)\b")
_NOT_YET = re.compile(r"\b(?:not?|never|t|if|once|when|until|be|partial|partially)\b")


def read_offers(chat: Chat, options: Options) -> None:
    """Leave in `chat` only rows with a role and a type of the public shape."""
    turns: list[Row] = []
    pending: Row | None = None
    lapsed = False
    rows = [each for row in chat.rows for each in _with_status(row, chat.rows)]
    for at, row in enumerate(rows):
        row = _read_notice(row, pending, chat, options)
        kind, role = row.get("type", "message"), row.get("role", SYSTEM)
        if kind == "refund":
            chat.record["outcome"] = "refund"
            continue
        if kind == "lapse" and _cancels_sale(row, turns, chat):
            turns = [turn for turn in turns if turn["type"] != "accept"]
            if not any(later.get("type") == "accept" for later in rows[at:]):
                chat.record["outcome"] = "refund"
        if kind == "lapse" and role != SYSTEM and row.get("content"):
            turns.append(row | {"type": "message", "price": None})
        if kind == "lapse" or (kind == "accept" and lapsed):
            chat.repairs.add(LAPSED if kind == "lapse" else STALE_ACCEPT)
            if kind == "lapse" and pending and row.get("price") in (None, pending["price"]):
                pending, lapsed = None, True
            continue
        if kind == "system" or (kind == "message" and role == SYSTEM):
            role, kind = SYSTEM, "message"
        elif role == SYSTEM and kind in ("accept", "decline"):
            role = _answerer(pending, turns)
        elif kind == "accept" and turns and turns[-1] is pending and role == pending["role"]:
            role = _OTHER[role]
            chat.repairs.add(OWN_ACCEPT)
        if kind == "decline" and row.get("written_type") == "rejected" and row is rows[-1]:
            kind = "reject"
        elif kind == "reject" and _sells_later(chat, rows[at + 1 :]):
            kind = "decline"
            chat.repairs.add(WENT_ON)
        turn = row | {"role": role, "type": kind}
        if kind == "decline":  # its amount is that of the offer, and no price of the one who declines
            turn["price"] = None
        if role != SYSTEM:
            lapsed = lapsed and not _names_a_price(turn)
            pending = turn if kind == "offer" and turn.get("price") else None if kind == "decline" else pending
        turns.append(turn)
    chat.rows = turns


def _cancels_sale(row: Row, turns: list[Row], chat: Chat) -> bool:
    accepted = any(turn["type"] == "accept" for turn in turns)
    return accepted and "cancel" in row.get("written_type", "") and chat.record.get("outcome") != "deal"


def _sells_later(chat: Chat, later: list[Row]) -> bool:
    kinds = {row.get("type") for row in later}
    outcome = chat.record.get("outcome")
    return bool(later) and (outcome == "deal" or (outcome != "no_deal" and kinds >= {"offer", "accept"}))


def _with_status(row: Row, rows: list[Row]) -> list[Row]:
    """An offer whose row says what became of it is followed by that answer, unless the answer has a row too."""
    answer = MOVES.get(word_key(row.get("offer_status")))
    if "offer_status" not in row or not row.get("price") or row.get("type", "offer") != "offer":
        return [row]
    offer = row | {"type": "offer"}
    last = [other for other in rows if other.get("price") and other.get("offer_status") == row["offer_status"]][-1]
    copied = answer == "accept" and last is not row
    if copied or answer not in ("accept", "decline", "lapse") or any(other.get("type") == answer for other in rows):
        return [offer]
    return [offer, {"place": row["place"], "role": SYSTEM, "type": answer}]


def _read_notice(row: Row, pending: Row | None, chat: Chat, options: Options) -> Row:
    """ "Offer accepted" is a move when the platform writes it, or the side to which an offer is pending."""
    text, kind = row.get("content"), row.get("type", "message")
    platform = row.get("role", SYSTEM) == SYSTEM or kind == "system"
    if not isinstance(text, str) or len(text) > 200 or not (platform or pending):
        return row
    bare = re.sub(r"\b(?:of|for|at) (?=\0)", "", _AMOUNT.sub("\0", text))
    bare = re.split(r"[.!]\s", bare)[0] if platform else bare
    words = " ".join(re.findall(r"[^\W\d]+", bare.lower()))
    if _NOT_YET.search(words) or "?" in bare:
        return row
    if platform and _REFUND.search(words):
        return row | {"type": "refund"}
    patterns = [f"{pattern}(?: (?:for|on) .*)?" for pattern in (_PASSIVE, _ACTIVE)] if platform else [_PASSIVE]
    notice = next(filter(None, (re.fullmatch(pattern, words) for pattern in patterns)), None)
    move = MOVES.get(f"offer{notice['verb']}") if notice else None
    if notice is None or move is None or kind not in ("message", "system", move):
        return row
    if not platform and (move == "offer" or (move != "lapse" and pending and row["role"] == pending["role"])):
        return row
    side = notice["who"] if notice["who"] in _OTHER else SYSTEM
    moved = row | {"type": move, "written_type": f"offer{notice['verb']}", "content": "", "role": side}
    amount = max(_AMOUNT.finditer(text), key=lambda amount: bool(find_currency(amount[0])), default=None)
    if amount and (find_currency(amount[0]) or not re.search(" (?:for|on) ", words)):  # else it is in a title
        with suppress(ValueError):
            moved.setdefault("price", parse_amount(amount[1], options.decimal))
    if move == "offer" and moved["role"] == SYSTEM:
        moved["role"] = row.get("role", SYSTEM)
    chat.repairs |= {NOTICE} if move != "offer" or moved["role"] != SYSTEM else set()
    return moved


def _answerer(pending: Row | None, turns: list[Row]) -> str:
    """The side that answers the pending offer, or else the price last named."""
    named = pending or next((turn for turn in reversed(turns) if turn["role"] in _OTHER and _names_a_price(turn)), None)
    return _OTHER[named["role"]] if named else SELLER


def _names_a_price(turn: Row) -> bool:
    return bool(turn.get("price") or re.search(r"\d", str(turn.get("content") or "")))
