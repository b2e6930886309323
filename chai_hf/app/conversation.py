"""What the terminal and the web demo share: one person plays the buyer, and the owner too."""

from collections.abc import Mapping
from typing import Any

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.moves import Move, status_after
from chai_hf.dialogue.schema import BUYER, OWNER, SELLER, parse_turn
from chai_hf.dialogue.state import Act, Stage, State
from chai_hf.reading.transcript import read_states

EXAMPLE: dict[str, Any] = {
    "title": "Oak desk",
    "price": 180,
    "description": "Solid oak, 140 cm wide, with two drawers. A small scratch on the top. Bought three years ago.",
    "notes": ["Cash only.", "Pickup in Midtown after 6 pm."],
    "fees": {"delivery": 25},
    "after_deal": ["The desk is at 5 Hill Street."],
}
AS_OWNER = {"role": SELLER, "by": OWNER}
_KEPT = ("role", "type", "content", "price")


def current_state(dialogue: dict[str, Any], reader: Any = None) -> State:
    """Check the dialogue, and say where it stands."""
    return read_states(dialogue, reader)[-1]


def is_over(state: State) -> bool:
    """Whether no more can be written. After a sale there is still the handover to arrange."""
    return state.ended and state.stage != Stage.SOLD


def exchange(seller: Any, dialogue: dict[str, Any], turn: dict[str, Any]) -> dict[str, Any] | None:
    """Add a turn and the seller's reply, with its candidates. A turn that is refused changes nothing.

    The owner's turn gets no reply, and nor does a formal move that ends the haggling.
    """
    before, turn = current_state(dialogue, seller.reader), {"role": BUYER, "type": "message", "content": ""} | turn
    if is_over(before):
        raise ValueError("the dialogue has ended; start a new one")
    if before.ended and turn["type"] != "message":
        raise ValueError("the item is sold, so only messages can follow")
    messages = [*dialogue["messages"], turn]
    state = current_state(dialogue | {"messages": messages}, seller.reader)
    if turn["type"] in ("offer", "accept"):
        turn |= {"type": state.turns[-1].act.type, "price": state.turns[-1].price}
    silent = turn["role"] != BUYER or state.ended != before.ended
    reply = None if silent else seller(dialogue | {"messages": messages}, return_candidates=True)
    dialogue["messages"] = messages + ([{name: reply[name] for name in _KEPT}] if reply else [])
    return reply


def standing(state: State) -> dict[str, Any]:
    """Where the sale stands after a turn that got no reply, under a reply's keys."""
    status, price = status_after(state, Move(Act.SAY))
    return {"status": status, "agreed_price": price, "total": price and state.total(price), "handoff": None}


def speaker(turn: Mapping[str, Any]) -> str:
    """Who wrote a turn: the buyer, the seller or the owner."""
    parsed = parse_turn(turn)
    return OWNER if parsed.by_owner else parsed.role


def describe_turn(turn: Mapping[str, Any], currency: str) -> str:
    """A turn's text, with its formal move in brackets."""
    kind, price = turn.get("type") or "message", turn.get("price")
    amount = f" {format_price(price, currency)}" if isinstance(price, int | float) else ""
    return " ".join(filter(None, [turn.get("content"), "" if kind == "message" else f"[{kind}{amount}]"]))


def describe_status(reply: Mapping[str, Any], currency: str) -> str:
    """Where a reply leaves the sale, with the total where a fee is added."""
    price, total = reply["agreed_price"], reply.get("total")
    status = reply["status"] + (f" at {format_price(price, currency)}" if price else "")
    charged = total and total != (reply.get("price") or price)
    return status + (f"; total: {format_price(total, currency)}" if total and charged else "")


def describe_result(state: State) -> str:
    """How the haggling came out."""
    if not state.deal_price:
        return "No deal."
    price, total = (
        format_price(at, state.listing.currency) for at in (state.deal_price, state.total(state.deal_price))
    )
    return f"Deal at {price}, or {total} with {' and '.join(state.charges)}." if state.charges else f"Deal at {price}."
