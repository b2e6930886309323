"""What the terminal and the web demo share: a person plays the buyer."""

from typing import Any

from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import BUYER
from chai_hf.dialogue.state import State
from chai_hf.reading.transcript import read_states

EXAMPLE = {
    "title": "Oak desk",
    "price": 180,
    "description": "Solid oak, 140 cm wide, with two drawers. A small scratch on the top. Bought three years ago.",
    "notes": ["Cash only.", "Pickup in Midtown after 6 pm."],
}
_KEPT = ("role", "type", "content", "price")


def current_state(dialogue: dict[str, Any], reader: Any = None) -> State:
    """Check the dialogue, and say where it stands."""
    return read_states(dialogue, reader)[-1]


def exchange(seller: Any, dialogue: dict[str, Any], turn: dict[str, Any]) -> dict[str, Any] | None:
    """Add the buyer's turn and the seller's reply, with its candidates. A turn that is refused changes nothing."""
    before = current_state(dialogue, seller.reader)
    if before.ended:
        raise ValueError("the dialogue has ended; start a new one")
    messages = [*dialogue["messages"], {"role": BUYER, "type": "message", "content": ""} | turn]
    state = current_state(dialogue | {"messages": messages}, seller.reader)
    if messages[-1]["type"] in ("offer", "accept"):
        messages[-1] |= {"type": state.turns[-1].act.type, "price": state.turns[-1].price}
    reply = None if state.ended else seller(dialogue | {"messages": messages}, return_candidates=True)
    dialogue["messages"] = messages + ([{name: reply[name] for name in _KEPT}] if reply else [])
    return reply


def describe_turn(turn: dict[str, Any], currency: str) -> str:
    """A turn's text, with its formal move in brackets."""
    kind, price = turn.get("type") or "message", turn.get("price")
    amount = f" {format_price(price, currency)}" if isinstance(price, int | float) else ""
    return " ".join(filter(None, [turn.get("content"), "" if kind == "message" else f"[{kind}{amount}]"]))


def describe_status(reply: dict[str, Any], currency: str) -> str:
    """Where a reply leaves the sale, and why the owner should look."""
    price = f" at {format_price(reply['agreed_price'], currency)}" if reply["agreed_price"] else ""
    return f"status: {reply['status']}{price}" + (f"; handoff: {reply['handoff']}" if reply["handoff"] else "")


def describe_result(state: State) -> str:
    """How an ended dialogue came out."""
    return f"Deal at {format_price(state.deal_price, state.listing.currency)}." if state.deal_price else "No deal."
