"""The network's logits for one turn, as a reading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from chai_hf.dialogue.reading import ALERTS, INTENTS, Amount, Question, Reading
from chai_hf.dialogue.schema import SELLER
from chai_hf.reading.figures import Figure
from chai_hf.reading.network import ASKS, FLAGS, ROLES, TAGS, TERMS, Tokens

SURE = 0.8
"""A deal rests only on a yes or a price that is at least this likely."""
SUSPICIOUS = 0.15
"""Nor does it rest on a turn that is this likely to hide a condition, a fraud or another language."""
MAX_QUESTIONS = 5

_RAISED = {"scam": 0.3}
"""A flag is raised at even odds, but a scam sooner: to play along costs more than a needless handoff."""
_ASSENT = ("take", "yes", "ack")
_RISKS = (*TERMS, "scam", "complaint", "language")
_CONDITIONS = {name: name for name in TERMS} | {"freebie": "free items"}
_OF_THE_LIST = re.compile(r"(?: off| less)?(?: of| from| than)? (?:the |your |my )?(?:list|original|advertised)", re.I)


@dataclass(frozen=True)
class Chances:
    """A turn's tokens, and the logits of `ReaderNetwork.meaning` for it."""

    tokens: Tokens
    intent: torch.Tensor
    flags: torch.Tensor
    roles: torch.Tensor
    tags: torch.Tensor


def decode(
    text: str, role: str, list_price: float, figures: Sequence[Figure], chances: Chances
) -> tuple[Reading, list[tuple[str, str]]]:
    """The reading, and the kind and words of each question that is still to be looked up in the listing."""
    intents = dict(zip(INTENTS, chances.intent.softmax(0).tolist(), strict=True))
    flags = dict(zip(FLAGS, (chances.flags.sigmoid() * (role != SELLER)).tolist(), strict=True))
    intent, raised = (
        max(intents, key=intents.__getitem__),
        [flag for flag in FLAGS if flags[flag] > _RAISED.get(flag, 0.5)],
    )
    if "language" in raised:
        intent, raised = "none", ["language"]
    intent = "none" if intent == "gone" and role != SELLER else intent
    amounts, price_chance = _amounts(text, list_price, figures, chances)
    backing_out = intents["withdraw"] + intents["leave"]
    assent = sum(intents[name] for name in _ASSENT) if intent in _ASSENT else 1.0
    clear = price_chance * (1 - backing_out) if price_chance else assent
    hidden = any(flags[flag] > SUSPICIOUS and flag not in raised for flag in _RISKS)
    conditions = tuple(_CONDITIONS[flag] for flag in raised if flag in TERMS)
    if intent in ("take", "yes") and not price_chance and intents["ack"] > 1 - SURE:
        intent = "ack"
    reading = Reading(
        intent,
        amounts,
        conditions,
        tuple(Question(flag) for flag in raised if flag in ASKS and flag not in ("describe", "contact")),
        next((alert for alert in ALERTS if alert in raised), None),
        sure=clear >= SURE and not hidden,
        text=text,
    )
    if role == SELLER or reading.alert in ("scam", "complaint", "language"):
        return reading, []
    asked = _questions(text, chances)
    whole = [flag for flag in raised if flag == "contact" or (flag == "describe" and not asked)]
    return reading, asked + [(kind, text) for kind in whole + ["terms"] * bool(conditions)]


def _amounts(
    text: str, list_price: float, figures: Sequence[Figure], chances: Chances
) -> tuple[tuple[Amount, ...], float]:
    """The turn's money, of which one value at most is put forward, and how likely that one is; 0 if there is none."""
    places = {figure: found for figure in figures if (found := chances.tokens.within(figure.start, figure.end))}
    roles = {
        figure: dict(zip(ROLES, chances.roles[found].mean(0).softmax(0).tolist(), strict=True))
        for figure, found in places.items()
    }
    chance = {figure: 1 - role["none"] - role["money"] for figure, role in roles.items()}
    proposed = {figure: _proposed(figure, roles[figure], text, list_price) for figure in roles if chance[figure] > 0.5}
    # A price that is named outranks one that must be worked out, and of two that are as likely the later stands.
    chosen = max(
        proposed,
        key=lambda figure: (proposed[figure].purpose == "price", round(chance[figure], 1), figure.start),
        default=None,
    )
    amounts = []
    for figure, role in roles.items():
        if chosen and figure in proposed and proposed[figure].value == proposed[chosen].value:
            amounts.append(proposed[figure])
        elif figure.kind == "number" and role["none"] < 0.5:
            amounts.append(Amount(figure.in_full, "money", figure.start, figure.end, figure.currency or ""))
    return tuple(amounts), chance[chosen] if chosen else 0.0


def _proposed(figure: Figure, role: dict[str, float], text: str, list_price: float) -> Amount:
    if figure.kind == "number":
        purpose = max(("price", "off", "more"), key=role.__getitem__)
        value = figure.in_full if purpose == "price" else figure.value
    else:
        purpose = figure.kind
        value = 1 - figure.value if role["off"] > role["share"] + role["price"] else figure.value
    if purpose in ("off", "share") and _OF_THE_LIST.match(text, figure.end):
        purpose, value = "price", list_price - value if purpose == "off" else round(list_price * value, 2)
    return Amount(value, purpose, figure.start, figure.end, figure.currency or "")


def _questions(text: str, chances: Chances) -> list[tuple[str, str]]:
    """Each run of whole words that is tagged as a question."""
    tags = chances.tags.softmax(-1)
    runs: list[list[int]] = []
    inside, offsets = False, chances.tokens.offsets
    for at, (start, end) in enumerate(offsets):
        if start == end:
            continue
        within_word = at > 1 and offsets[at - 1][1] == start and text[start - 1 : start + 1].isalnum()
        if not within_word:
            was_inside, inside = inside, bool(tags[at, 0] < 0.5)
            opens = tags[at, TAGS.index("opens fact")] + tags[at, TAGS.index("opens visit")] > 0.5
            after_a_question = text[:start].rstrip().endswith("?") and text[start] != "?"
            if inside and (opens or after_a_question or not was_inside):
                runs.append([])
        if inside:
            runs[-1].append(at)
    asked = []
    for run in runs:
        mean, words = tags[run].mean(0), text[offsets[run[0]][0] : offsets[run[-1]][1]]
        if len(re.sub(r"\W", "", words)) > 1 and mean[0] < 0.3:
            visit = mean[TAGS.index("opens visit")] + mean[TAGS.index("visit")] > (1 - mean[0]) / 2
            asked.append(("visit" if visit else "fact", words))
    return asked[:MAX_QUESTIONS]
