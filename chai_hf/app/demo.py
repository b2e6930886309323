"""The web demo. As a Space's `app.py`: `from chai_hf.app.demo import build_demo; build_demo().launch()`."""

import base64
import io
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import gradio as gr

from chai_hf import DEFAULT_MODEL, ChaiCriticModel, ChaiNegotiationPipeline
from chai_hf.app.conversation import EXAMPLE, current_state, describe_result, describe_turn, exchange
from chai_hf.dialogue.money import format_price
from chai_hf.evaluation.plots import dialogue_plot

_STYLE = """
.turn { max-width: 85%; width: fit-content; margin: 6px 0; padding: 8px 12px; border-radius: 12px;
        overflow-wrap: anywhere;
        background: var(--background-fill-secondary); border: 1px solid var(--border-color-primary); }
.buyer { margin-left: auto; background: var(--color-accent-soft); }
.scroll { max-height: 340px; overflow: auto; }
.talk { height: 320px; overflow-y: auto; display: flex; flex-direction: column-reverse; }
table { width: 100%; font-size: 13px; } td, th { padding: 3px 8px; text-align: left; }
td:last-child { overflow-wrap: anywhere; }
"""


def build_demo(seller: Any = None, analytics: bool = False) -> gr.Blocks:
    """The page. Each visitor's dialogue lives in a state of their own, and all text is escaped."""
    seller = seller or ChaiNegotiationPipeline(ChaiCriticModel.from_pretrained(DEFAULT_MODEL))
    with gr.Blocks(title="chai-hf", analytics_enabled=analytics) as page:
        dialogue = gr.State(None)
        gr.Markdown("# Haggle with a CHAI seller\nWrite a listing and its private floor, then play the buyer.")
        with gr.Row():
            with gr.Column(scale=2, min_width=280):
                title = gr.Textbox(EXAMPLE["title"], label="Title")
                description = gr.Textbox(EXAMPLE["description"], label="Description", lines=3)
                with gr.Row():
                    price = gr.Textbox(str(EXAMPLE["price"]), label="Price", min_width=70)
                    floor = gr.Textbox("", label="Floor", placeholder="70%", min_width=70)
                    currency = gr.Textbox("$", label="Currency", min_width=70)
                extras = gr.CheckboxGroup(
                    ["delivery", "shipping", "warranty", "refunds"], label="The seller may promise"
                )
                start = gr.Button("Start a new dialogue")
            with gr.Column(scale=3, min_width=300):
                talk = gr.HTML(_talk(None), elem_id="talk", css_template=_STYLE)
                message = gr.Textbox(label="Your message", placeholder="Would you take 120?", submit_btn="Send")
                with gr.Row(equal_height=True):
                    amount = gr.Textbox(
                        label="Formal offer",
                        show_label=False,
                        placeholder="Amount",
                        container=False,
                        min_width=90,
                        max_lines=1,
                    )
                    offer, accept, reject = (
                        gr.Button(name, min_width=60, size="md") for name in ("Offer", "Accept", "Reject")
                    )
        with gr.Row():
            with gr.Column(min_width=300):
                why = gr.HTML(elem_id="why", css_template=_STYLE)
            with gr.Column(min_width=300):
                plot = gr.HTML(elem_id="plot")

        def step(make_turn: Callable[[str, str], dict[str, Any]] | None) -> Callable[..., tuple[Any, ...]]:
            def handle(current: dict[str, Any] | None, text: str, offered: str, *values: Any) -> tuple[Any, ...]:
                listing = dict(
                    zip(("title", "description", "price", "floor", "currency", "extras"), values, strict=True)
                )
                if make_turn is None or current is None or current["listing"] != listing:
                    current = {"listing": listing, "messages": []}
                try:
                    current_state(current)
                    reply = exchange(seller, current, make_turn(text, offered)) if make_turn else None
                except ValueError as error:
                    raise gr.Error(escape(str(error)), print_exception=False) from None
                return current, _talk(current), _why(reply, current), _plot(current), "", ""

            return handle

        inputs = [dialogue, message, amount, title, description, price, floor, currency, extras]
        for triggers, make_turn in [
            ([start.click], None),
            ([message.submit], lambda text, _: {"content": text}),
            ([offer.click, amount.submit], lambda _, offered: {"type": "offer", "price": offered}),
            ([accept.click], lambda *_: {"type": "accept"}),
            ([reject.click], lambda *_: {"type": "reject"}),
        ]:
            outputs = [dialogue, talk, why, plot, message, amount]
            gr.on(
                triggers,
                step(make_turn),
                inputs,
                outputs,
                show_progress="minimal",
                api_visibility="private",
                concurrency_id="seller",
            )
    return page


def _talk(dialogue: dict[str, Any] | None) -> str:
    if dialogue is None:
        return '<div class="talk"><p>Send a message to begin.</p></div>'
    state = current_state(dialogue)
    listing = state.listing
    parts = [f"<p><b>{escape(listing.title)}: {escape(format_price(listing.price, listing.currency))}</b></p>"]
    parts += [
        f'<div class="turn {turn["role"]}">{escape(describe_turn(turn, listing.currency))}</div>'
        for turn in dialogue["messages"]
    ]
    parts += [f"<p><b>{escape(describe_result(state))}</b></p>"] * state.ended
    return f'<div class="talk" aria-live="polite"><div>{"".join(parts)}</div></div>'


def _why(reply: dict[str, Any] | None, dialogue: dict[str, Any]) -> str:
    if reply is None:
        return ""
    currency = current_state(dialogue).listing.currency
    scored = [(f"{item['score']:.2f}", describe_turn(item, currency)) for item in reply["candidates"]]
    removed = [(item["reason"], item["content"]) for item in reply["filtered"]]
    return _table("Candidates, best first", ("Score", "Reply"), scored) + _table(
        "Filtered", ("Reason", "Reply"), removed
    )


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [("th", header), *(("td", row) for row in rows)]
    body = "".join(f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>" for tag, cells in lines)
    return f"<h3>{title}</h3>" + (f'<div class="scroll"><table>{body}</table></div>' if rows else "<p>None.</p>")


def _plot(dialogue: dict[str, Any]) -> str:
    image = io.BytesIO()
    dialogue_plot(dialogue).savefig(image, format="png", dpi=130)
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return f'<h3>Ask and bid</h3><img src="{source}" alt="The ask and the bid, turn by turn" style="width:100%">'
