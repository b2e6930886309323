"""What the terminal and the web demo share: a person plays the buyer."""

from typing import Any

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import BUYER, parse_dialogue
from chai_hf.dialogue.state import State, replay

EXAMPLE = {
    "title": "Oak desk",
    "price": 180,
    "description": "Solid oak, 140 cm wide, with two drawers. A small scratch on the top. Bought three years ago.",
}
_KEPT = ("role", "type", "content", "price")


def current_state(dialogue: dict[str, Any]) -> State:
    """Check the dialogue, and say where it stands."""
    return replay(parse_dialogue(dialogue))[-1]


def exchange(seller: Any, dialogue: dict[str, Any], turn: dict[str, Any]) -> dict[str, Any] | None:
    """Add the buyer's turn and the seller's reply, with its candidates. A turn that is refused changes nothing."""
    before = current_state(dialogue)
    if before.ended:
        raise ValueError("the dialogue has ended; start a new one")
    if turn.get("type") == "accept" and before.seller_offer is None:
        turn = {"type": "offer", "price": before.ask}  # taking an ask in words is an offer of it
    messages = [*dialogue["messages"], {"role": BUYER, "type": "message", "content": ""} | turn]
    state = current_state(dialogue | {"messages": messages})
    if messages[-1]["type"] in ("offer", "accept"):
        messages[-1]["price"] = state.turns[-1].price
    reply = None if state.ended else seller(dialogue | {"messages": messages}, return_candidates=True)
    dialogue["messages"] = messages + ([{name: reply[name] for name in _KEPT}] if reply else [])
    return reply


def describe_turn(turn: dict[str, Any], currency: str) -> str:
    """A turn's text, with its formal move in brackets."""
    kind, price = turn.get("type") or "message", turn.get("price")
    amount = f" {format_price(price, currency)}" if isinstance(price, int | float) else ""
    return " ".join(filter(None, [turn.get("content"), "" if kind == "message" else f"[{kind}{amount}]"]))


def describe_result(state: State) -> str:
    """How an ended dialogue came out."""
    return f"Deal at {format_price(state.deal_price, state.listing.currency)}." if state.deal_price else "No deal."
