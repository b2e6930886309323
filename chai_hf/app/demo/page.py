"""The web demo. As a Space's `app.py`: `from chai_hf.app.demo.page import build_demo; build_demo().launch()`."""

import logging
from html import escape
from typing import Any, TypedDict

import gradio as gr

from chai_hf import DEFAULT_MODEL, ChaiCriticModel, ChaiNegotiationPipeline
from chai_hf.app.conversation import EXAMPLE, current_state, describe_turn, exchange
from chai_hf.app.demo.form import Refusal, read_listing, read_turn
from chai_hf.app.demo.views import PAGE_STYLE, STYLE, candidates_view, plot_view, status_view, talk_view, terms_view
from chai_hf.dialogue.keys import EXTRAS
from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import BUYER, DEFAULT_FLOOR, PACES, parse_listing

# These run in the browser, which alone knows what has been typed since a turn was sent.
_CLEAR_WHAT_WAS_SENT = """(visit, ...boxes) =>
    boxes.map((text, at) => text.startsWith(visit.sent[at]) ? text.slice(visit.sent[at].length) : text)"""
_SCROLL_TO_REFUSALS = """() => {
    let shown;
    new MutationObserver(() => {
        const refusal = document.querySelector(".validation-error");
        if (refusal !== shown) (shown = refusal)?.closest(".block").scrollIntoView({block: "nearest"});
    }).observe(document.body, {childList: true, subtree: true});
}"""

Updates = dict[Any, Any]


class Visit(TypedDict):
    """All that the page knows of a visitor. Their browser keeps it, so it outlives a reload.

    Gradio encrypts it with a key that lasts as long as the server, so no other version ever reads it.
    """

    form: dict[str, Any]
    dialogue: dict[str, Any]
    reply: dict[str, Any] | None
    waiting: dict[str, Any] | None
    """The buyer's turn, until the seller has answered it."""
    sent: list[str]
    """What that turn took from the message and the amount."""


def build_demo(seller: Any = None, analytics: bool = False) -> gr.Blocks:
    """The page. Each visitor's dialogue is their own, and all text is escaped."""
    seller = seller or ChaiNegotiationPipeline(ChaiCriticModel.from_pretrained(DEFAULT_MODEL))
    with gr.Blocks(title="chai-hf", analytics_enabled=analytics) as blocks:
        _Page(seller).listen(blocks)
    return blocks


def _panel(html: str = "", elem_id: str | None = None) -> gr.HTML:
    return gr.HTML(html, elem_id=elem_id, css_template=STYLE)


def _listing_form() -> dict[str, Any]:
    form = {
        "title": gr.Textbox(EXAMPLE["title"], label="Title"),
        "description": gr.Textbox(EXAMPLE["description"], label="Description", lines=2),
        "notes": gr.Textbox(
            "\n".join(parse_listing(EXAMPLE).notes),
            label="Notes",
            info="Told to a buyer who asks; one a line.",
            lines=2,
        ),
    }
    with gr.Row():
        form["price"] = gr.Textbox(str(EXAMPLE["price"]), label="Price", min_width=90)
        form["floor"] = gr.Textbox("", label="Floor", placeholder=f"{DEFAULT_FLOOR:.0%}", min_width=90)
        form["currency"] = gr.Textbox("", label="Currency", placeholder="auto", min_width=90)
    return form | {
        "pace": gr.Radio(list(PACES), value="normal", label="Pace", info="How soon you want it sold."),
        "extras": gr.CheckboxGroup(list(EXTRAS), label="The seller may promise"),
        "available": gr.Checkbox(True, label="Still available"),
    }


class _Page:
    """The parts and their events. A turn is checked and shown at once, and then waits for the seller."""

    def __init__(self, seller: Any) -> None:
        self.seller = seller
        self.visit = gr.BrowserState(None, storage_key="chai-hf")
        _panel(f"{PAGE_STYLE}<h1 style='margin: 0'>Haggle with a CHAI seller</h1>")
        with gr.Row():
            with gr.Column(scale=2, min_width=280):
                gr.Markdown("## The owner's side\nFloor and pace are private. Edits count from the next turn.")
                self.form = _listing_form()
            with gr.Column(scale=3, min_width=280, elem_id="buyer"):
                gr.Markdown("## The buyer's side")
                self.talk = _panel(talk_view(), elem_id="talk")
                self.status = _panel(status_view(), elem_id="status")
                self.message = gr.Textbox(
                    "", label="Your message", placeholder="Would you take 120?", submit_btn="Send", elem_id="message"
                )
                self.amount = gr.Textbox(
                    "", label="Amount", placeholder="Amount of a formal offer", max_lines=1, elem_id="amount"
                )
                with gr.Row():
                    self.moves = {
                        kind: gr.Button(
                            kind.title(), min_width=120, size="md", interactive=kind == "offer", elem_id=kind
                        )
                        for kind in ("offer", "accept", "decline", "quit")
                    }
                self.start = gr.Button("Start a new dialogue", size="md")
        gr.Markdown("## The owner's side: why this reply")
        with gr.Row():
            with gr.Column(min_width=280):
                self.why = _panel(candidates_view(), elem_id="why")
            with gr.Column(min_width=280):
                self.plot = _panel(elem_id="plot")
        self.fields = self.form | {"message": self.message, "amount": self.amount}
        # By `elem_id`, because an event's target is the session's copy of a part.
        self.kinds = {"message": "message", "amount": "offer"} | {kind: kind for kind in self.moves}

    def listen(self, blocks: gr.Blocks) -> None:
        """All moves share one event, so that a second cannot overtake the first."""
        boxes, buttons = [self.message, self.amount], [*self.moves.values(), self.start]
        shown = [self.visit, self.talk, self.status, self.why, self.plot, *boxes, *buttons]
        quiet = {"show_progress": "hidden", "api_visibility": "private"}
        triggers = [*(box.submit for box in boxes), *(button.click for button in buttons)]
        inputs = [self.visit, *self.fields.values()]
        sent = gr.on(triggers, self.send, inputs, shown, validator=self.check, concurrency_limit=None, **quiet)
        sent.success(None, [self.visit, *boxes], boxes, js=_CLEAR_WHAT_WAS_SENT, **quiet)
        restored = blocks.load(self.restore, self.visit, [*shown, *self.form.values()], **quiet)
        for event in (sent, restored):
            event.success(self.answer, self.visit, shown, concurrency_id="seller", trigger_mode="multiple", **quiet)
        blocks.load(None, js=_SCROLL_TO_REFUSALS, **quiet)

    def check(self, event: gr.EventData, visit: Visit | None, *values: Any) -> list[dict[str, Any]]:
        """A verdict for each input, of which at most one is a refusal."""
        refused = {}
        try:
            self._next_visit(event.target, visit, values)
        except Refusal as refusal:
            refused[refusal.field] = str(refusal)
        return [gr.validate(name not in refused, refused.get(name, "")) for name in ("visit", *self.fields)]

    def send(self, event: gr.EventData, visit: Visit | None, *values: Any) -> Updates:
        """Show the buyer's turn, or a new dialogue."""
        return self._show(self._next_visit(event.target, visit, values))

    def answer(self, visit: Visit | None) -> Updates:
        """Answer the turn that waits, if there is one."""
        if not visit or not (turn := visit["waiting"]):
            return gr.skip()
        dialogue, visit["waiting"] = visit["dialogue"], None
        try:
            visit["reply"] = reply = exchange(self.seller, dialogue, turn)
        except Exception:  # the page must not wait for ever
            logging.getLogger(__name__).exception("the seller could not answer")
            words = describe_turn(turn, dialogue["listing"]["currency"])
            gr.Warning(escape(f"The seller could not answer. Send this again: {words}"), duration=None)
        else:
            dialogue["messages"][-1]["handoff"] = reply and reply["handoff"]
        return self._show(visit)

    def restore(self, visit: Visit | None) -> Updates:
        """Bring back the form and the dialogue after a reload."""
        if not visit:
            return gr.skip()
        return self._show(visit) | {part: visit["form"][name] for name, part in self.form.items()}

    def _next_visit(self, pressed: Any, visit: Visit | None, values: tuple[Any, ...]) -> Visit:
        form = dict(zip(self.fields, values, strict=True))
        words, amount, kind = form.pop("message"), form.pop("amount"), self.kinds.get(pressed.elem_id)
        if visit and visit["waiting"]:
            raise Refusal("message", "not sent, as the seller had yet to reply; send it again")
        past = visit if kind and visit and visit["dialogue"]["messages"] else None
        listing = read_listing(form, past["dialogue"]["listing"] if past else None)
        dialogue = {"listing": listing, "messages": past["dialogue"]["messages"] if past else []}
        after = Visit(form=form, dialogue=dialogue, reply=past["reply"] if past else None, waiting=None, sent=["", ""])
        if kind:
            price = self._price_to_accept(past["dialogue"]) if past and kind == "accept" else None
            after["waiting"] = read_turn(
                kind, words, amount if kind == "offer" else price, dialogue, self.seller.reader
            )
            after["sent"] = [words, amount if kind == "offer" else ""]
        return after

    def _price_to_accept(self, dialogue: dict[str, Any]) -> float | None:
        accepted = dialogue | {"messages": [*dialogue["messages"], {"role": BUYER, "type": "accept"}]}
        return current_state(accepted, self.seller.reader).turns[-1].price

    def _show(self, visit: Visit) -> Updates:
        dialogue, reply, waiting = visit["dialogue"], visit["reply"], visit["waiting"]
        state = current_state(dialogue, self.seller.reader)
        currency, live = state.listing.currency, not (state.ended or waiting)
        begun = live and bool(state.turns)
        price = self._price_to_accept(dialogue) if begun else None
        updates = {
            self.visit: visit,
            self.talk: talk_view(state, dialogue["messages"] + ([waiting] if waiting else [])),
            self.status: status_view(state, reply, bool(waiting)),
            self.message: gr.update(interactive=not state.ended, submit_btn=not state.ended and "Send"),
            self.amount: gr.update(interactive=not state.ended),
            self.moves["offer"]: gr.update(interactive=live),
            self.moves["accept"]: gr.update(
                value=f"Accept {format_price(price, currency)}" if price else "Accept", interactive=begun
            ),
            self.moves["decline"]: gr.update(interactive=live and state.seller_offer is not None),
            self.moves["quit"]: gr.update(interactive=begun),
            self.start: gr.update(interactive=not waiting),
        }
        if not waiting:
            updates[self.why] = candidates_view(reply, currency)
            updates[self.plot] = terms_view(state.listing) + plot_view(dialogue, self.seller.reader)
        return updates
