"""The web demo's panels, as HTML. All text is escaped."""

import base64
import io
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from chai_hf.app.conversation import describe_result, describe_status, describe_turn, is_over, speaker, standing
from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import OWNER, Listing
from chai_hf.dialogue.state import Act, Stage, State
from chai_hf.evaluation.plots import dialogue_plot

STYLE = """
.turn { max-width: 85%; width: fit-content; margin: 6px 0; padding: 8px 12px; border-radius: 12px;
        background: var(--background-fill-secondary); border: 1px solid var(--border-color-primary); }
.buyer { margin-left: auto; background: var(--color-accent-soft); }
.owner { border-color: var(--color-accent); }
.handoff, .warning { margin: 0 0 6px 12px; padding-left: 8px; font-size: 13px;
                     border-left: 3px solid var(--color-accent); }
.scroll { max-height: 280px; overflow: auto; }
.talk { height: min(480px, 50vh); overflow-y: auto; display: flex; flex-direction: column-reverse;
        padding: 12px; border: 1px solid var(--border-color-primary); border-radius: var(--block-radius); }
.talk > div { flex: 1 0 auto; }
.talk, td:last-child { overflow-wrap: anywhere; }
table { width: 100%; font-size: 13px; } td, th { padding: 3px 8px; text-align: left; }
table, tr, td, th { border-color: var(--border-color-primary) !important; }
"""
# For Gradio's own parts. It is in the page, since only `launch` takes a style sheet.
PAGE_STYLE = """<style>
.html-container { padding: 0 !important; }
h1 { margin: 0 !important; font-size: min(26px, 5.5vw) !important; }
/* While a handoff waits, the owner's box stands right below it. */
#buyer > #talk, #buyer:has(.handoff:last-child) > :has(#owner) { order: -1; }
#buyer:has(.handoff:last-child) > :has(#owner) { border-color: var(--color-accent); }
h1, h2, h3, b, th, button.md { font-family: system-ui, sans-serif; }  /* the bold of the theme lacks most letters */
:is(#message, #owner) textarea:not(.validation-error) { border: 1px solid var(--border-color-primary); }
:is(#message, #owner) textarea { margin-right: 8px; border-radius: var(--input-radius); }
.gradio-container { --input-placeholder-color: var(--neutral-500); --block-info-text-color: var(--neutral-600); }
.dark .gradio-container { --input-placeholder-color: var(--neutral-400); --block-info-text-color: var(--neutral-300); }
.validation-error:not(input, textarea) { font-size: 13px !important; font-weight: normal !important; }
</style>"""
_HANDOFFS = {
    "question": "neither the listing nor the notes hold this fact",
    "arrange": "a time, a place, a payment or a dispatch needs you",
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
    for at, turn in enumerate(turns):
        who, words = speaker(turn), escape(describe_turn(turn, listing.currency))
        parts.append(f'<div class="turn {who}">{"<b>Owner:</b> " * (who == OWNER)}{words}</div>')
        if handoff := turn.get("handoff"):
            why = f"Handoff to the owner ({handoff}): {_HANDOFFS.get(handoff, 'the owner should look')}."
            quote = f" <q>{escape(turn['for_owner'])}</q>" if turn.get("for_owner") else ""
            parts.append(f'<div class="handoff">{escape(why)}{quote}</div>')
        if at < len(state.turns) and state.turns[at].act >= Act.ACCEPT:
            parts.append(f"<p><b>{escape(describe_result(state))}</b></p>")
    return f'<div class="talk" aria-live="polite"><div>{"".join(parts)}</div></div>'


def status_view(state: State | None = None, reply: Mapping[str, Any] | None = None, waiting: bool = False) -> str:
    """Where the sale stands, and what the buyer can do about it. `reply` counts if it is the last turn."""
    stands = reply or (standing(state) if state else {"status": "open", "agreed_price": None})
    status = stands["status"]
    advice = "Words alone close nothing: a sale takes Offer or Accept."
    if state and is_over(state):
        advice = "Start a new dialogue to haggle again."
    elif waiting:
        advice = "The seller is writing…"
    elif status == "sold":
        advice = "Write on to arrange the handover."
    elif status == "agreed":
        advice = "Words alone close nothing: press Accept to buy."
    elif status == "closed":
        advice = "You may still write."
    told = describe_status(stands, state.listing.currency if state else "$")
    return f'<p role="status"><b>Status: {escape(told)}.</b> {advice}</p>'


def warning_view(state: State) -> str:
    """A formal offer binds the seller, whatever the owner has edited since."""
    if state.stage == Stage.SOLD or is_over(state) or (offer := state.seller_offer) is None or offer >= state.floor:
        return ""
    price, least = (escape(format_price(amount, state.listing.currency)) for amount in (offer, state.floor))
    return (
        f'<p class="warning" role="alert">The buyer can still accept the pending offer of {price}, which is below '
        f"{least}. To replace it, name a new price as the owner.</p>"
    )


def candidates_view(reply: Mapping[str, Any] | None = None, currency: str = "$") -> str:
    """What the seller could have said, and what its rules removed."""
    if not reply:
        return "<p>After each reply, its candidates and their scores appear here.</p>"
    scored = [
        (f"{item['score']:.2f}", item.get("tactic") or "–", describe_turn(item, currency))
        for item in reply["candidates"]
    ]
    removed = [(item["reason"], item["content"]) for item in reply["filtered"]]
    return _table("Candidates, best first", ("Score", "Tactic", "Reply"), scored) + _table(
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
