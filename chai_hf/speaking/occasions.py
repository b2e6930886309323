"""The occasion for a move's words: what the buyer has just done, so that the reply responds to it."""

from chai_hf.dialogue.moves import Move, is_slip, must_confirm
from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import Act, Stage, State
from chai_hf.speaking.answers import closing_answers, open_answers

COUNTERS = {
    "counter": "comes down, to a first bid or one that is no better",
    "closer": "comes down, to a bid that the buyer has raised",
    "discount": "comes down, where the buyer has asked for less and named no bid",
    "hold": "keeps the list price, to a bid",
    "stand": "keeps a price that has already come down, to a bid",
    "stay": "keeps the price, where the buyer objects and names no bid",
}
"""The occasions that have tactics, each with what the reply does."""
TALK = COUNTERS | {
    "quote": "tells the price",
    "remind": "returns to the price, where the buyer has not spoken of it",
    "agree": "takes the buyer's bid",
    "confirm": "confirms that the buyer has taken the ask",
    "greet": "opens the chat",
    "interest": "welcomes the buyer's interest",
    "invite": "invites more, after saying that it is for sale",
    "chat": "responds to a remark",
    "thanks": "responds to thanks, before any deal",
    "later": "leaves the buyer to think it over",
    "thank": "thanks the buyer, after the deal",
}
"""The occasions that a language model may word. The others must be said exactly."""
SAMPLED = TALK.keys() - {"thank"}
"""Those that the local proposer is asked for. After a deal it muddles who is who, and there is nothing to gain."""


def occasion(state: State, act: Act, holding: bool | None = None) -> str | None:
    """A key of `phrases.PHRASES`, or `None` where the answers say it all. `holding` concedes nothing."""
    if act == Act.SAY:
        return state.obstacle or _small_talk(state)
    if act in (Act.ACCEPT, Act.REJECT, Act.QUIT):
        return act.name.lower()
    if state.is_agreed and not must_confirm(state):
        if state.stage == Stage.AGREED and not state.fresh_bid:
            return "recap"
        return "confirm"
    if act == Act.AGREE:
        return "agree"
    if state.asking < state.floor:
        return "retract"
    if must_confirm(state):
        return "slip" if is_slip(state) else "check terms" if any(t.terms for t in state.unanswered) else "check"
    return _holding(state) if holding else _conceding(state)


def sellers_words(state: State) -> str:
    """All that the seller has written so far, with its amounts masked."""
    return " ".join(turn.masked for turn in state.turns if turn.role == SELLER)


def _conceding(state: State) -> str:
    if not state.fresh_bid:
        return "discount"
    return "closer" if state.previous_bid and (state.bid or 0) > state.previous_bid else "counter"


def _holding(state: State) -> str:
    if state.fresh_bid and (state.bid or 0) < state.asking:
        return "stand" if state.asking < state.listing.price else "hold"
    if state.asks("discount") or _refuses(state):
        return "stay"
    return "quote" if state.fresh_bid or state.asks("price", "total") else "remind"


def _small_talk(state: State) -> str | None:
    dealt, answers = state.is_dealt, [item.kind for item in open_answers(state)]
    if closing_answers(state, Move(Act.SAY)):
        return None
    if answers:
        return "invite" if answers == ["available"] and state.bid is None and not dealt else None
    if dealt:
        return "thank"
    if remark := next((remark for remark in ("later", "interest", "thanks") if state.remarks(remark)), None):
        return remark
    return "greet" if not state.seller_turns or state.remarks("greets", "wellbeing") else "chat"


def _refuses(state: State) -> bool:
    return any(turn.reading.intent in ("refuse", "withdraw") for turn in state.unanswered)
