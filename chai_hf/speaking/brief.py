"""A brief: all that a proposer is told about the reply that it is to word. It holds no price, floor or pace."""

from dataclasses import dataclass
from typing import Any

from chai_hf.dialogue.moves import acts_to_propose
from chai_hf.dialogue.state import OTHER_AMOUNT, PRICE, Act, State
from chai_hf.speaking.answers import QUOTED, open_answers
from chai_hf.speaking.reasons import unused_reason

Stance = tuple[Act, bool | None]
"""A message's act and, for a counter, whether it holds the ask."""

TASKS = {
    "greet": "Greet the buyer, and invite a question or an offer. Name no price.",
    "chat": "Respond briefly, and invite a question or an offer. Name no price.",
    "answer": "Answer the buyer. Name no price.",
    "thank": "The price is already agreed. Thank the buyer. Name no price.",
    "quote": f"Tell the buyer that the price is {PRICE}.",
    "hold": f"Do not accept or come down. Say politely that your price is still {PRICE}.",
    "counter": f"Do not accept. Come down a little, and propose {PRICE}.",
    "agree": f"Agree to sell at {PRICE}.",
}
"""What each act of a brief asks for."""

_POINTS = {
    "bot": "Say that you are the owner's automated assistant.",
    "available": "Say that it is still available.",
    "unlisted": "Say that you will ask the owner about what the facts do not answer.",
    "offered": "Say that you can offer {}.",
    "declined": "Say that you cannot offer {}.",
    "contact": "Say that you cannot share contact details here.",
    "charged": "Say that you can offer {}.",
    "promised": "Say that it comes with {}, as promised.",
    "other": "Say that you will pass their message on to the owner.",
}


@dataclass(frozen=True)
class Brief:
    """What every reply in one state has to draw on. The act, from `act_name`, is what sets them apart.

    Args:
        item: The listing's title.
        buyer: What the buyer has written since the seller last spoke, with every amount masked.
        facts: The owner's sentences that answer the buyer.
        points: What else to tell them: a kind of `Answer`, and for `offered` and `declined` the extra after it.
        merit: A sentence of the listing that can be the reason for a price, and has not been used yet.
    """

    item: str
    buyer: str = ""
    facts: tuple[str, ...] = ()
    points: tuple[str, ...] = ()
    merit: str = ""


def brief_of(state: State) -> Brief:
    """The brief in a state."""
    facts: list[str] = []
    points: list[str] = []
    for answer in open_answers(state):
        if answer.kind in QUOTED:
            facts += answer.details
        elif answer.kind in ("offered", "charged", "promised", "declined"):
            points += [f"{answer.kind} {extra}" for extra in answer.details]
        else:
            points.append(answer.kind)
    haggling = (state.fresh_bid and (state.bid or 0) < state.ask) or state.asks("discount")
    reason = unused_reason(state) if haggling and not (facts or points) else None
    merit = reason.source if reason else ""
    return Brief(state.listing.title, buyers_words(state), tuple(facts), tuple(points), merit)


def buyers_words(state: State) -> str:
    """What the buyer has written since the seller last spoke, with every amount masked."""
    said = " ".join(turn.masked or (PRICE if turn.price else "") for turn in state.unanswered[-3:])
    return said.replace(PRICE, OTHER_AMOUNT).strip()


def stances(state: State, rules: bool = True) -> list[Stance]:
    """The kinds of message that may be worded in a state, whatever the floor is."""
    if not rules:
        return [(Act.ASK, False), (Act.SAY, None), (Act.ASK, True), *([(Act.AGREE, None)] if state.bid else [])]
    acts = acts_to_propose(state, len(Act))
    conceding = Act.ASK in acts and state.may_concede and state.agreed is None
    every: list[Stance] = [(Act.ASK, True), (Act.AGREE, None), (Act.SAY, None)]
    return [*([(Act.ASK, False)] if conceding else []), *(stance for stance in every if stance[0] in acts)]


def act_name(state: State, act: Act, holding: bool | None = None) -> str:
    """The key of `TASKS` for a message. A formal move goes by its type."""
    if act == Act.ASK and holding:
        return "quote" if state.bid is None and not state.asks("discount") else "hold"
    if act != Act.SAY:
        return "counter" if act == Act.ASK else act.name.lower()
    if open_answers(state):
        return "answer"
    return "thank" if state.is_agreed else "chat" if state.seller_turns else "greet"


def public_brief(state: State, stance: Stance, count: int, banned_words: tuple[str, ...] = ()) -> dict[str, Any]:
    """The brief as a user's function or a chat model gets it."""
    brief, act = brief_of(state), act_name(state, *stance)
    points = [_POINTS[kind].format(extra) for kind, _, extra in (point.partition(" ") for point in brief.points)]
    return {
        "act": act,
        "task": TASKS[act],
        "facts": list(brief.facts),
        "points": points,
        "reason": (brief.merit or None) if act in ("hold", "counter") else None,
        "extras": sorted(state.listing.allowed),
        "banned_words": list(banned_words),
        "count": count,
    }
