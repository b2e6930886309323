"""The network's logits for one turn, as a reading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from chai_hf.dialogue.reading import ALERTS, INTENTS, REMARKS, Amount, Question, Reading
from chai_hf.dialogue.schema import SELLER
from chai_hf.reading.facts import Asked
from chai_hf.reading.figures import Figure
from chai_hf.reading.network import FLAGS, ROLES, TAGS, TERMS, Tokens

SUSPICIOUS = 0.15
"""No deal rests on a turn that is this likely to hide a condition, a fraud or another language."""
MAX_QUESTIONS = 5

_RAISED = {"scam": 0.3}
"""A flag is raised at even odds, but a scam sooner: to play along costs more than a needless handoff."""
_ASSENT = ("take", "yes", "ack")
_MILD = 0.2
_FAINT, _CLEAR = 0.05, 0.8
_DISSENT, _CLEAR_DISSENT = ("refuse", "withdraw", "leave"), 0.7
"""A no can undo a deal, so it needs evidence as a yes does."""
_DISPUTE = 0.3
"""A sum that the writer does not put forward is further evidence that they dispute a deal, so this chance is enough."""
_GRANTS = (*TERMS, "inclusive")
"""A seller's flags. They are raised later than a buyer's, as a promise that is misread would be kept."""
_RISKS = (*_GRANTS, "scam", "complaint", "language")
_ANSWERED_BY_CODE = ("available", "price", "discount", "bot", "arrange", "total")
_CONDITIONS = {name: name for name in TERMS} | {"freebie": "free items"}
_WORD_START = re.compile(r"(?<![\w'])\w")
_BREAK, _PAUSE = re.compile(r"[.?!](?!\d)"), re.compile(r"[,;]|\b(?:and|also)\b", re.I)
_ALONE = re.compile(r"(?:^|(?<=[.?!] )|(?<=\band ))\w+(?:\?|,| and\b|$)")
_FOR, _WHERE = re.compile(r"(?: \w+){0,2} for ", re.I), re.compile(r"where|.*\baddress\b[^.!]*\?", re.I)
_YOU_TAKE = re.compile(r"\b(?:you|u) (?:take|accept) $", re.I)
_LONGEST_GAP = 3
_OF_THE_LIST = re.compile(r"(?: off| less)?(?: of| from| than)? (?:the |your |my )?(?:list|original|advertised)", re.I)


@dataclass(frozen=True)
class Chances:
    """A turn's tokens, and the logits of `ReaderNetwork.meaning` for it."""

    tokens: Tokens
    intent: torch.Tensor
    flags: torch.Tensor
    roles: torch.Tensor
    tags: torch.Tensor


@dataclass(frozen=True)
class Meaning:
    """A turn's words alone, read.

    Args:
        asked: The questions that are still to be looked up.
        again: It leans on an earlier question.
        evidence: How likely it is that the writer means the yes or the price that was read.
    """

    reading: Reading
    asked: tuple[Asked, ...] = ()
    again: bool = False
    evidence: float = 0.0


def doubted_flags(chances: Chances) -> list[int]:
    """Of the flags that guard money, those for which a turn's sentences are worth reading one by one."""
    places = map(FLAGS.index, ("scam", "inclusive"))
    return [at for at in places if _FAINT < chances.flags[at].sigmoid() < _CLEAR]


def with_sentences(chances: Chances, sentences: Sequence[Chances], doubted: list[int]) -> Chances:
    """Talk around a sentence drowns it, so a doubted flag is raised if one sentence alone clearly raises it."""
    alone, flags = torch.stack([part.flags[doubted] for part in sentences]).amax(0), chances.flags.clone()
    flags[doubted] = alone.where(alone.sigmoid() > _CLEAR, flags[doubted])
    return replace(chances, flags=flags)


def decode(text: str, role: str, list_price: float, figures: Sequence[Figure], chances: Chances) -> Meaning:
    """The meaning of a turn. Its reading is `sure` if nothing hides in it; the reader also weighs the `evidence`."""
    intents = dict(zip(INTENTS, chances.intent.softmax(0).tolist(), strict=True))
    flags = dict(zip(FLAGS, chances.flags.sigmoid().tolist(), strict=True))
    intent, selling = max(intents, key=intents.__getitem__), role == SELLER
    raised = [flag for flag in (_GRANTS if selling else FLAGS) if flags[flag] > _RAISED.get(flag, 0.5) + 0.25 * selling]
    if "language" in raised:
        intent, raised = "none", ["language"]
    faint = intent in _DISSENT and sum(intents[name] for name in _DISSENT) < _CLEAR_DISSENT
    intent = "none" if faint or (intent == "gone" and (not selling or intents[intent] < _CLEAR_DISSENT)) else intent
    amounts, price_chance = _amounts(text, list_price, figures, chances)
    if intent == "none" and amounts and not price_chance and intents["withdraw"] > _DISPUTE:
        intent = "withdraw"
    if "bundle" in raised and not amounts and (named := _asked_to_take(text, figures)):
        amounts, price_chance, raised = named, flags["commits"], [flag for flag in raised if flag != "bundle"]
    if not selling and "bundle" not in raised and _is_for_several(text, list_price, figures, amounts):
        raised.append("bundle")
    backing_out = intents["withdraw"] + intents["leave"]
    assent = sum(intents[name] for name in _ASSENT) if intent in _ASSENT else 1.0
    evidence = price_chance * (1 - backing_out) if price_chance else assent
    evidence = min(evidence, flags["commits"]) if price_chance or intent in _ASSENT else evidence
    hidden = not selling and any(flags[flag] > SUSPICIOUS and flag not in raised for flag in _RISKS)
    hidden = hidden or (not selling and SUSPICIOUS < flags["inclusive"] < 1 - SUSPICIOUS)  # it moves the price by a fee
    if intent in ("take", "yes") and not price_chance and intents["ack"] > _MILD:
        intent = "ack"
    reading = Reading(
        intent,
        amounts,
        tuple(_CONDITIONS[flag] for flag in raised if flag in TERMS),
        tuple(Question(flag) for flag in raised if flag in _ANSWERED_BY_CODE),
        next((alert for alert in ALERTS if alert in raised), None),
        sure=not hidden,
        text=text,
        inclusive="inclusive" in raised,
        collects="collects" in raised,
        remarks=tuple(flag for flag in raised if flag in REMARKS),
    )
    if selling or reading.alert in ("scam", "complaint", "language"):
        return Meaning(reading, evidence=evidence)
    spans, faults = _questions(text, chances), "faults" in raised
    spans += [("fact", text)] * (faults and not price_chance and "fact" not in dict(spans))
    spans += [("fact", text)] * ("arrange" in raised and not spans and bool(_WHERE.match(text)))  # the notes may say
    terms = tuple(flag for flag in raised if flag in (*TERMS, "total"))
    asked = [Asked(*span, faults, len(spans) == 1, arranging="arrange" in raised, terms=terms) for span in spans]
    whole = [flag for flag in raised if flag == "contact" or (flag == "describe" and not asked)]
    asked += [Asked(kind, text) for kind in whole + ["terms"] * bool(reading.conditions)]
    return Meaning(reading, tuple(asked), "again" in raised, evidence)


def _asked_to_take(text: str, figures: Sequence[Figure]) -> tuple[Amount, ...]:
    """A low price looks like a count, but what a seller is asked to take is money."""
    bare = (item for item in figures if _YOU_TAKE.search(text, 0, item.start) and text[item.end :] in ("", "?"))
    return tuple(Amount(item.value, "price", item.start, item.end) for item in bare if item.kind == "number")


def _is_for_several(text: str, list_price: float, figures: Sequence[Figure], amounts: Sequence[Amount]) -> bool:
    """Whether more than the list price is offered for a count of things."""
    dearer = [amount for amount in amounts if amount.purpose == "price" and amount.value > list_price]
    return any(_FOR.fullmatch(text, count.end, price.start) for price in dearer for count in figures if count.value > 1)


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
    """Each question's kind and words. A stray word that is tagged beside a whole question is none."""
    tags, offsets = chances.tags.softmax(-1), chances.tokens.offsets
    runs, asked = _runs(text, offsets, tags), []
    for run in runs:
        mean, start, end = tags[run].mean(0), offsets[run[0]][0], offsets[run[-1]][1]
        words = text[start : end + len(re.split(r"[^\w']", text[end:])[0])]
        stray = len(runs) > 1 and " " not in words and not _ALONE.match(text, start)
        if len(re.sub(r"\W", "", words)) > 1 and mean[0] < 0.35 and not stray:
            visit = mean[TAGS.index("opens visit")] + mean[TAGS.index("visit")] > (1 - mean[0]) / 2
            asked.append(("visit" if visit else "fact", words))
    return asked[:MAX_QUESTIONS]


def _runs(text: str, offsets: list[tuple[int, int]], tags: torch.Tensor) -> list[list[int]]:
    """The first token of each word of each question. Words that the tags skip do not end one, but a break does."""
    runs: list[list[int]] = []
    for at, (start, _) in enumerate(offsets):
        if not _WORD_START.match(text, start) or offsets[at][1] == start or tags[at, 0] >= 0.5:
            continue
        opens = tags[at, TAGS.index("opens fact")] + tags[at, TAGS.index("opens visit")] > 0.5
        gap = text[offsets[runs[-1][-1]][1] : start] if runs else "."
        new = (
            opens and not re.search(r"\bor\b", gap, re.I) and (_PAUSE.search(gap) or len(runs[-1] if runs else ()) > 2)
        )
        if new or _BREAK.search(gap) or len(gap.split()) > _LONGEST_GAP:
            runs.append([])
        runs[-1].append(at)
    return runs
