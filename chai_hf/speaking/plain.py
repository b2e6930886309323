"""Plain, correct wording for every move: the text of formal moves, and the reply when no proposal survives."""

import random
from collections.abc import Iterator

from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import Act, State
from chai_hf.reading.text import words
from chai_hf.speaking.naming import item_of
from chai_hf.speaking.occasions import occasion, sellers_words
from chai_hf.speaking.phrases import PHRASES, draw
from chai_hf.speaking.reasons import unused_reason
from chai_hf.speaking.tactics import offers_pickup, simplest_tactic
from chai_hf.speaking.telling import answer_places

_DRAWS, _RUN = 20, 4
_HELLOS = ["Hi!", "Hello!", "Hi there!", "Hello there!"]
_AGAIN = "(as I mentioned|as I said|like I said)(| earlier| before| above)"
_WELL = ["All good here, thanks.", "Doing well, thanks for asking.", "Doing well, thank you."]


def phrase_kind(state: State, act: Act, holding: bool | None, tactic: str | None) -> str | None:
    """The key of `PHRASES` for a move in a tactic."""
    name = occasion(state, act, holding)
    quoted = tactic == "reason" and (reason := unused_reason(state)) is not None and reason.quoted
    variant = "quoted" if quoted else "offered" if tactic == "pickup" and offers_pickup(state) else None
    return name and " ".join(filter(None, [name, tactic, variant]))


def courtesies(state: State) -> list[list[str]]:
    """For each sentence that a greeting calls for, before anything else is said, its wordings."""
    opens = state.remarks("greets", "wellbeing") or occasion(state, Act.SAY) in ("greet", "interest")
    places = [_HELLOS] * (opens and not state.seller_turns) + [_WELL] * state.remarks("wellbeing")
    return [] if state.obstacle else places


def earlier_replies(state: State) -> set[tuple[str, ...]]:
    """The words of the seller's earlier turns, prices masked."""
    return {tuple(words(turn.masked)) for turn in state.turns if turn.role == SELLER}


def echoes(text: str, state: State) -> int:
    """How many runs of a few words `text` shares with the seller's earlier turns."""
    return len(_runs(text) & _runs(sellers_words(state)))


def plain_replies(
    state: State, act: Act, holding: bool, rng: random.Random, tactic: str | None = None, formal: bool = False
) -> Iterator[str]:
    """Masked plain replies, drawn at random, with those that echo an earlier reply last.

    `holding` concedes nothing. A `formal` offer is worded as the message of `act`, and says that it can be accepted.
    """
    if act == Act.OFFER:
        act, formal = Act.ASK, True
    tactic = tactic or simplest_tactic(state, act, holding)
    kinds = [phrase_kind(state, act, holding, tactic)]
    if formal and kinds == ["recap"]:
        kinds = ["record"]
    elif formal:
        kinds.append("formal deal" if act == Act.AGREE else "formal")
    reason = unused_reason(state) if tactic == "reason" else None
    named = item_of(state.listing.title, state.listing.category).words() | {"reason": reason.clause if reason else ""}
    opening, said, echoing = courtesies(state) + answer_places(state), earlier_replies(state), []
    for _ in range(_DRAWS):
        own = " ".join(draw(rng.choice(PHRASES[kind]), named, rng) for kind in kinds if kind)
        text = " ".join(filter(None, [*map(rng.choice, opening), own]))
        if repeated := bool(text) and tuple(words(text)) in said:
            text = f"{draw(_AGAIN, {}, rng)}: {text}"
        if count := echoes(own, state) + repeated + (repeated and tuple(words(text)) in said):
            echoing.append((count, text))
        else:
            yield text
    yield from (text for _, text in sorted(echoing))


def _runs(text: str) -> set[tuple[str, ...]]:
    said = words(text)
    return {tuple(said[at : at + _RUN]) for at in range(len(said) - _RUN + 1)}
