"""The web demo. As a Space's `app.py`: `from chai_hf.app.demo.page import build_demo; build_demo().launch()`."""

import logging
from contextlib import suppress
from html import escape
from typing import Any, TypedDict

import gradio as gr

from chai_hf import DEFAULT_MODEL, ChaiCriticModel, ChaiNegotiationPipeline
from chai_hf.app.conversation import EXAMPLE, current_state, describe_turn, exchange, is_over
from chai_hf.app.demo.form import CHARGED, Refusal, read_listing, read_turn
from chai_hf.app.demo.views import (
    PAGE_STYLE,
    STYLE,
    candidates_view,
    plot_view,
    status_view,
    talk_view,
    terms_view,
    warning_view,
)
from chai_hf.dialogue.keys import EXTRAS
from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import BUYER, DEFAULT_FLOOR, OWNER, PACES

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

    dialogue: dict[str, Any]
    reply: dict[str, Any] | None
    """The seller's latest reply. `answered` says that no turn has followed it."""
    answered: bool
    waiting: dict[str, Any] | None
    """A turn that was sent, until the seller has dealt with it."""
    sent: list[str]
    """What that turn took from the message, the amount and the owner's reply."""


def build_demo(seller: Any = None, analytics: bool = False) -> gr.Blocks:
    """The page. Each visitor's dialogue is their own, and all text is escaped."""
    seller = seller or ChaiNegotiationPipeline(ChaiCriticModel.from_pretrained(DEFAULT_MODEL))
    with gr.Blocks(title="chai-hf", analytics_enabled=analytics) as blocks:
        _Page(seller).listen(blocks)
    return blocks


def _panel(html: str = "", elem_id: str | None = None) -> gr.HTML:
    return gr.HTML(html, elem_id=elem_id, css_template=STYLE)


def _listing_form() -> tuple[dict[str, Any], gr.HTML]:
    """The fields by name, and the place under the floor for a warning."""
    form = {
        "title": gr.Textbox(EXAMPLE["title"], label="Title"),
        "description": gr.Textbox(EXAMPLE["description"], label="Description", lines=2),
    }
    for name, label, info in (
        ("notes", "Notes", "Facts for a buyer who asks, one on each line."),
        ("after_deal", "After the deal", "Facts that are told only once there is a deal."),
    ):
        form[name] = gr.Textbox("\n".join(EXAMPLE[name]), label=label, info=info, lines=2)
    with gr.Row():
        form["price"] = gr.Textbox(str(EXAMPLE["price"]), label="Price", min_width=90)
        form["floor"] = gr.Textbox("", label="Floor", placeholder=f"{DEFAULT_FLOOR:.0%}", min_width=90)
        form["currency"] = gr.Textbox("", label="Currency", placeholder="auto", min_width=90)
    warning = _panel(elem_id="warning")
    with gr.Row():
        for kind in CHARGED:
            fee = str(EXAMPLE["fees"].get(kind, ""))
            form[kind] = gr.Textbox(fee, label=f"{kind.title()} fee", placeholder="none", min_width=90)
    form["pace"] = gr.Radio(list(PACES), value="normal", label="Pace", info="How soon you want it sold.")
    form["extras"] = gr.CheckboxGroup(list(EXTRAS), label="The seller may promise", info="A fee allows its extra too.")
    form["best_bid"] = gr.Textbox("", label="Another buyer's bid", placeholder="none")
    with gr.Row():
        form["reserved"] = gr.Checkbox(False, label="Reserved for another", min_width=140)
        form["available"] = gr.Checkbox(True, label="Still available", min_width=140)
    return form, warning


class _Page:
    """The parts and their events. A turn is checked and shown at once, and then waits for the seller."""

    def __init__(self, seller: Any) -> None:
        self.seller = seller
        self.visit = gr.BrowserState(None, storage_key="chai-hf")
        self.edits = gr.BrowserState(None, storage_key="chai-hf-form")
        _panel(f"{PAGE_STYLE}<h1>Haggle with a CHAI seller</h1>")
        with gr.Row():
            with gr.Column(scale=3, min_width=280, elem_id="buyer"):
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
                self.owner = gr.Textbox(
                    "",
                    label="As the owner",
                    info="Answer a handoff, grant a condition or set a price. The seller goes on from there.",
                    submit_btn="Reply",
                    elem_id=OWNER,
                )
                self.start = gr.Button("Start a new dialogue", size="md")
            with gr.Column(scale=2, min_width=280):
                gr.Markdown("**The listing.** Floor and pace are private. Edits count from the next turn.")
                self.form, self.warning = _listing_form()
        gr.Markdown("## Why this reply")
        with gr.Row():
            with gr.Column(min_width=280):
                self.why = _panel(candidates_view(), elem_id="why")
            with gr.Column(min_width=280):
                self.plot = _panel(elem_id="plot")
        self.fields = self.form | {"message": self.message, "amount": self.amount, OWNER: self.owner}
        # By `elem_id`, because an event's target is the session's copy of a part.
        self.kinds = {"message": "message", "amount": "offer"} | {kind: kind for kind in (*self.moves, OWNER)}

    def listen(self, blocks: gr.Blocks) -> None:
        """All moves share one event, so that a second cannot overtake the first."""
        boxes, buttons = [self.message, self.amount, self.owner], [*self.moves.values(), self.start]
        shown = [self.visit, self.talk, self.status, self.why, self.plot, *boxes, *buttons]
        quiet = {"show_progress": "hidden", "api_visibility": "private"}
        triggers = [*(box.submit for box in boxes), *(button.click for button in buttons)]
        inputs = [self.visit, *self.fields.values()]
        sent = gr.on(triggers, self.send, inputs, shown, validator=self.check, concurrency_limit=None, **quiet)
        sent.success(None, [self.visit, *boxes], boxes, js=_CLEAR_WHAT_WAS_SENT, **quiet)
        form = list(self.form.values())
        gr.on([part.input for part in form], None, form, self.edits, js="(...values) => ({values})", **quiet)
        restored = blocks.load(self.restore, [self.visit, self.edits], [*shown, *form], **quiet)
        for event in (sent, restored):
            event.success(self.answer, self.visit, shown, concurrency_id="seller", trigger_mode="multiple", **quiet)
        changes = [part.change for part in (self.talk, self.form["floor"], self.form["best_bid"])]
        gr.on(changes, self.warn, [self.visit, *form], self.warning, trigger_mode="always_last", **quiet)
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
        """Show the turn, or a new dialogue."""
        return self._show(self._next_visit(event.target, visit, values))

    def answer(self, visit: Visit | None) -> Updates:
        """Answer the turn that waits, if there is one."""
        if not visit or not (turn := visit["waiting"]):
            return gr.skip()
        dialogue, visit["waiting"] = visit["dialogue"], None
        try:
            reply = exchange(self.seller, dialogue, turn)
        except Exception:  # the page must not wait for ever
            logging.getLogger(__name__).exception("the seller could not answer")
            words = describe_turn(turn, dialogue["listing"]["currency"])
            gr.Warning(escape(f"The seller could not answer. Send this again: {words}"), duration=None)
        else:
            visit["reply"], visit["answered"] = reply or visit["reply"], bool(reply)
            dialogue["messages"][-1] |= {name: reply[name] for name in ("handoff", "for_owner")} if reply else {}
        return self._show(visit)

    def warn(self, visit: Visit | None, *values: Any) -> str:
        """What the owner should know about the listing as it is typed. Faults wait for the next turn."""
        with suppress(Refusal):
            listing = read_listing(dict(zip(self.form, values, strict=True)))
            if visit:
                return warning_view(current_state(visit["dialogue"] | {"listing": listing}, self.seller.reader))
        return ""

    def restore(self, visit: Visit | None, edits: dict[str, list[Any]] | None) -> Updates:
        """Bring back the form and the dialogue after a reload."""
        form = dict(zip(self.form.values(), edits["values"], strict=True)) if edits else {}
        return (self._show(visit) if visit else {}) | form or gr.skip()

    def _next_visit(self, pressed: Any, visit: Visit | None, values: tuple[Any, ...]) -> Visit:
        form = dict(zip(self.fields, values, strict=True))
        words, amount, owners = form.pop("message"), form.pop("amount"), form.pop(OWNER)
        kind = self.kinds.get(pressed.elem_id)
        if visit and visit["waiting"]:
            raise Refusal(
                OWNER if kind == OWNER else "message", "not sent, as the seller had yet to reply; send it again"
            )
        past = visit if kind and visit and visit["dialogue"]["messages"] else None
        listing = read_listing(form, past["dialogue"]["listing"] if past else None)
        dialogue = {"listing": listing, "messages": past["dialogue"]["messages"] if past else []}
        reply, answered = (past["reply"], past["answered"]) if past else (None, False)
        after = Visit(dialogue=dialogue, reply=reply, answered=answered, waiting=None, sent=["", "", ""])
        if kind == OWNER:
            after["waiting"], after["sent"] = (
                read_turn(kind, owners, None, dialogue, self.seller.reader),
                ["", "", owners],
            )
        elif kind:
            price = self._price_to_accept(past["dialogue"]) if past and kind == "accept" else None
            after["waiting"] = read_turn(
                kind, words, amount if kind == "offer" else price, dialogue, self.seller.reader
            )
            after["sent"] = [words, amount if kind == "offer" else "", ""]
        return after

    def _price_to_accept(self, dialogue: dict[str, Any]) -> float | None:
        accepted = dialogue | {"messages": [*dialogue["messages"], {"role": BUYER, "type": "accept"}]}
        return current_state(accepted, self.seller.reader).turns[-1].price

    def _show(self, visit: Visit) -> Updates:
        dialogue, reply, waiting = visit["dialogue"], visit["reply"], visit["waiting"]
        state = current_state(dialogue, self.seller.reader)
        currency, live = state.listing.currency, not (state.ended or waiting)
        begun, writable = live and bool(state.turns), not is_over(state)
        price = self._price_to_accept(dialogue) if begun else None
        updates = {
            self.visit: visit,
            self.talk: talk_view(state, dialogue["messages"] + ([waiting] if waiting else [])),
            self.status: status_view(state, reply if visit["answered"] else None, bool(waiting)),
            self.message: gr.update(interactive=writable, submit_btn=writable and "Send"),
            self.owner: gr.update(interactive=writable, submit_btn=writable and "Reply"),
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
