"""Answers in English, worded by code: a lead before the move's own words, and a tail after them."""

import random
from collections.abc import Sequence

from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.state import TOTAL, State
from chai_hf.reading.statements import bare
from chai_hf.speaking.answers import QUOTED, Answer, closing_answers, open_answers
from chai_hf.speaking.naming import item_of
from chai_hf.speaking.passages import as_sentence, is_whole_sentence

PHRASES = {
    "bot": ["I'm an automated assistant, answering for the owner.", "This is the owner's automated assistant."],
    "available": ["{its} still available.", "Good news, {its} still available."],
    "unlisted": [
        "I don't have that detail, so I'll ask the owner.",
        "I'm not sure about that, but I'll ask the owner for you.",
        "Good question. I don't know, so I'll ask the owner.",
        "I don't want to guess, so I'll ask the owner and let you know.",
    ],
    "unlisted more": ["I'll ask the owner about the rest.", "I'm not sure about the rest, so I'll ask the owner."],
    "unlisted doubt": ["I'll check that with the owner for you.", "I'll ask the owner about that, to be sure."],
    "unlisted also": [
        "I'll ask the owner about your other question.",
        "As for your other question, I don't know, so I'll ask the owner.",
    ],
    "aside": ["Just so you know: {}", "I should mention: {}"],
    "other": ["I'll pass that on to the owner, who can reply here.", "I'll ask the owner to get back to you on that."],
    "offered": ["I can offer {}.", "I'm able to offer {}."],
    "promised an extra": ["That's included, as promised."],
    "highlights": ["Here are the main points: {}.", "A couple of highlights: {}.", "Here's a quick summary: {}."],
    "overview": ["Here's a bit more about it.", "Here's what I can tell you."],
    "charged": ["I can offer {}.", "I'm able to offer {}."],
    "promised": ["As promised, that comes with {}.", "It comes with {}, as promised."],
    "declined": ["I can't promise {}, but I'll ask the owner.", "I can't offer {} myself, so I'll ask the owner."],
    "contact": ["I can't share contact details in this chat.", "I don't give out contact details here."],
    "total": ["That's the total, with nothing on top."],
    "total with": [f"With {{}}, that's {TOTAL} in total.", f"Adding {{}} makes {TOTAL} in total."],
    "visit": [
        "I'll ask the owner to confirm a time with you.",
        "I'll check with the owner, who will get back to you about a time.",
    ],
    "arrange": ["I'll let the owner know right away.", "I'm passing that on to the owner now."],
    "arrange next": [
        "I'll ask the owner to arrange the rest with you here.",
        "The owner will sort out the details with you here.",
    ],
    "arrange thanked": ["Thank you! I'll let the owner know.", "Thanks! I'm passing that on to the owner now."],
    "arrange asked": [
        "I'll check with the owner, who will get back to you here.",
        "I'll pass that on to the owner, who will confirm with you here.",
    ],
}
_EXTRAS = {"warranty": "a warranty", "refunds": "returns", "free items": "anything extra"}


def answer_wordings(answer: Answer, state: State) -> list[list[str]]:
    """For each sentence of an answer, its wordings. A fact has one, which is the owner's."""
    kind, details = answer.kind, answer.details
    if kind in (*QUOTED, "after_deal"):
        title = bare(state.listing.title)
        told = [f"It's listed as “{text}”." if text == title else as_sentence(text) for text in details]
        if kind == "after_deal" and not is_whole_sentence(told[0]):
            told[0] = f"Here are the details: {told[0]}"
        if kind == "aside":
            runs_on = is_whole_sentence(told[0]) and told[0][1].isalpha()
            first = told[0][0].lower() + told[0][1:] if runs_on else told[0]
            return [[phrase.format(first) for phrase in PHRASES[kind]], *([text] for text in told[1:])]
        return _overview(told) if kind == "listed" and _only_describes(state) else [[text] for text in told]
    its = item_of(state.listing.title, state.listing.category).words()["its"]
    names = _EXTRAS | ({} if kind == "declined" else {"free items": "an extra"})
    named = (" or " if kind == "declined" else " and ").join(names.get(detail, detail) for detail in details)
    variant = f"{kind} {'with' if kind == 'total' and details else named}"
    wordings = (phrase.format(named, its=its) for phrase in PHRASES.get(variant, PHRASES[kind]))
    return [[text[0].upper() + text[1:] for text in wordings]]


def answer_places(state: State) -> list[list[str]]:
    """For each sentence that opens a reply, its wordings."""
    return [choices for answer in open_answers(state) for choices in answer_wordings(answer, state)]


def lead(state: State, seed: int = 0, before: Sequence[list[str]] = ()) -> str:
    """The answers that open a reply, after any sentences `before` them. The proposer goes on from there."""
    return _chosen([*before, *answer_places(state)], state, seed)


def tail(state: State, move: Move) -> str:
    """What follows the words of a move, whoever wrote them."""
    return _chosen([place for item in closing_answers(state, move) for place in answer_wordings(item, state)], state, 0)


def _only_describes(state: State) -> bool:
    return {question.kind for turn in state.unanswered for question in turn.reading.questions} == {"describe"}


def _overview(told: list[str]) -> list[list[str]]:
    """Fragments such as "Covered carports" read as a list, and whole sentences as they are."""
    if any(map(is_whole_sentence, told)):
        return [PHRASES["overview"], *([text] for text in told)]
    return [[phrase.format("; ".join(text.rstrip(".!") for text in told)) for phrase in PHRASES["highlights"]]]


def _chosen(places: list[list[str]], state: State, seed: int) -> str:
    """Of each sentence's wordings, one that the seller's last turns did not have, where there is one."""
    rng = random.Random(f"{seed}/{len(state.turns)}/{state.listing.title}")
    said = " ".join(turn.content for turn in state.turns[-4:])
    return " ".join(rng.choice([text for text in choices if text not in said] or choices) for choices in places)
