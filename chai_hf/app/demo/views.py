"""The web demo's panels, as HTML. All text is escaped."""

import base64
import io
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from chai_hf.app.conversation import describe_result, describe_turn
from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import Listing
from chai_hf.dialogue.state import State
from chai_hf.evaluation.plots import dialogue_plot

STYLE = """
.turn { max-width: 85%; width: fit-content; margin: 6px 0; padding: 8px 12px; border-radius: 12px;
        background: var(--background-fill-secondary); border: 1px solid var(--border-color-primary); }
.buyer { margin-left: auto; background: var(--color-accent-soft); }
.handoff { margin: 0 0 6px 12px; padding-left: 8px; font-size: 13px; border-left: 3px solid var(--color-accent); }
.scroll { max-height: 280px; overflow: auto; }
.talk { height: min(420px, 55vh); overflow-y: auto; display: flex; flex-direction: column-reverse;
        padding: 12px; border: 1px solid var(--border-color-primary); border-radius: var(--block-radius); }
.talk > div { flex: 1 0 auto; }
.talk, td:last-child { overflow-wrap: anywhere; }
table { width: 100%; font-size: 13px; } td, th { padding: 3px 8px; text-align: left; }
table, tr, td, th { border-color: var(--border-color-primary) !important; }
"""
# For Gradio's own parts. It is in the page, since only `launch` takes a style sheet.
PAGE_STYLE = """<style>
.html-container { padding: 0 !important; }
h1, h2, h3, b, th, button.md { font-family: system-ui, sans-serif; }  /* the bold of the theme lacks most letters */
#message textarea:not(.validation-error) { border: 1px solid var(--border-color-primary); }
#message textarea { margin-right: 8px; border-radius: var(--input-radius); }
.validation-error:not(input, textarea) { font-size: 13px !important; font-weight: normal !important; }
</style>"""
_HANDOFFS = {
    "question": "neither the listing nor the notes hold this fact",
    "terms": "the buyer sets a condition",
    "scam": "this looks like a fraud",
    "complaint": "the buyer complains",
    "person": "the buyer asks for a person",
    "language": "the buyer writes in another language",
}


def talk_view(state: State | None = None, turns: Sequence[dict[str, Any]] = ()) -> str:
    """The turns, each reply with its handoff."""
    if state is None:
        return '<div class="talk"><div><p>Send a message to begin.</p></div></div>'
    listing = state.listing
    parts = [f"<p><b>{escape(listing.title)}: {escape(format_price(listing.price, listing.currency))}</b></p>"]
    for turn in turns:
        parts.append(f'<div class="turn {escape(turn["role"])}">{escape(describe_turn(turn, listing.currency))}</div>')
        if handoff := turn.get("handoff"):
            why = f"Handoff to the owner ({handoff}): {_HANDOFFS.get(handoff, 'the owner should look')}."
            parts.append(f'<div class="handoff">{escape(why)}</div>')
    parts += [f"<p><b>{escape(describe_result(state))}</b></p>"] * state.ended
    return f'<div class="talk" aria-live="polite"><div>{"".join(parts)}</div></div>'


def status_view(state: State | None = None, reply: Mapping[str, Any] | None = None, waiting: bool = False) -> str:
    """Where the sale stands, and what the buyer can do about it."""
    status, price = (reply["status"], reply["agreed_price"]) if reply else ("open", None)
    advice = "Words alone close nothing: a sale takes Offer or Accept."
    if state and state.ended:
        status, price = "sold" if state.deal_price else "closed", state.deal_price
        advice = "Start a new dialogue to haggle again."
    elif waiting:
        advice = "The seller is writing…"
    elif status == "agreed":
        advice = "Words alone close nothing: press Accept to buy."
    elif status == "closed":
        advice = "You may still write."
    at = f" at {format_price(price, state.listing.currency)}" if state and price else ""
    return f'<p role="status"><b>Status: {escape(status + at)}.</b> {advice}</p>'


def candidates_view(reply: Mapping[str, Any] | None = None, currency: str = "$") -> str:
    """What the seller could have said, and what its rules removed."""
    if not reply:
        return "<p>After each reply, its candidates and their scores appear here.</p>"
    scored = [(f"{item['score']:.2f}", describe_turn(item, currency)) for item in reply["candidates"]]
    removed = [(item["reason"], item["content"]) for item in reply["filtered"]]
    return _table("Candidates, best first", ("Score", "Reply"), scored) + _table(
        "Filtered", ("Reason", "Reply"), removed
    )


def terms_view(listing: Listing) -> str:
    """The floor and the pace in money, as the seller was given them."""
    floor, worth = (format_price(price, listing.currency) for price in (listing.floor, listing.pace * listing.price))
    return f"<h3>Floor and pace</h3><p>{escape(f'No less than {floor}. Unsold, the item is worth {worth}.')}</p>"


def plot_view(dialogue: Mapping[str, Any], reader: Any) -> str:
    """The ask and the bid over the floor."""
    image = io.BytesIO()
    dialogue_plot(dialogue, reader).savefig(image, format="png", dpi=130)
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return f'<h3>Ask and bid</h3><img src="{source}" alt="The ask and the bid, turn by turn" style="width:100%">'


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [("th", header), *(("td", row) for row in rows)]
    body = "".join(f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>" for tag, cells in lines)
    return f"<h3>{title}</h3>" + (f'<div class="scroll"><table>{body}</table></div>' if rows else "<p>None.</p>")
