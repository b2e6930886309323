"""Plain, correct wording for every move: the text of formal moves, and the reply when no proposal survives."""

import itertools
import random
from collections.abc import Iterator

from chai_hf.dialogue.moves import Move, is_slip, must_confirm
from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import Act, Stage, State
from chai_hf.reading.text import words
from chai_hf.speaking.answers import closing_answers
from chai_hf.speaking.telling import answer_places

_OBSTACLES = {
    "gone": ["Sorry, it's no longer available.", "I'm sorry, it is no longer for sale."],
    "left": ["No problem. Thanks for your time.", "Understood. Thanks for your interest."],
    "reserved": [
        "Sorry, it's reserved for another buyer at the moment.",
        "I'm afraid it's reserved for someone else right now, so I can't take an offer.",
    ],
    "scam": [
        "I can't go ahead on that basis. I'll pass your message to the owner.",
        "I can't help with that, so I'm leaving this chat to the owner.",
    ],
    "complaint": [
        "I'm sorry to hear that. I'll pass your message to the owner.",
        "I'm sorry about that. I'll ask the owner to look into it.",
    ],
    "language": [
        "Sorry, I can only reply in English. I'll pass your message to the owner.",
        "I'm afraid I only understand English, so I'll ask the owner to reply.",
    ],
    "person": [
        "This chat is automated, so I'll ask the owner to reply in person.",
        "As an automated assistant, I'll pass you on to the owner.",
    ],
    "terms": ["That's not something I can decide, so I'll ask the owner.", "I'd have to ask the owner about that."],
}
_CHECKS = [
    "Just to check: would you like to buy it for $P, as listed and with no other conditions?",
    "To confirm, do you want it for $P, just as listed?",
]
_SLIPS = ["That's far above my price, so it may be a typo. Did you mean $P?", "Was that a slip? I'm only asking $P."]
_REFUSALS = ["That's too low for me.", "Sorry, I can't go that low.", "That's a bit low.", "I need more than that."]
_RETRACTIONS = ["Sorry, I have to correct the price I gave earlier.", "I'm sorry, my earlier price was a mistake."]
_HOLDS = ["My price is $P.", "I'm asking $P.", "I'd like to stay at $P.", "I'm looking for $P.", "The price is $P."]
_COUNTERS = ["I could do $P.", "How about $P?", "I can offer it for $P.", "Would $P suit you?", "Could you do $P?"]
_AGREEMENTS = ["$P works for me.", "Okay, I can do $P.", "It's a deal at $P.", "Alright, it's yours for $P."]
_OFFERS = ["Here is my offer: $P.", "I'm sending you an offer for $P.", "My offer is $P.", "I'm offering it at $P."]
_GREETINGS = ["Hello!", "Hi there!", "Hi, thanks for your interest."]
_INVITATIONS = [
    "What would you like to know?",
    "Do you have any questions about it?",
    "Are you interested in making an offer?",
    "Let me know if you have any questions.",
    "What price did you have in mind?",
]
_THANKS = ["Thank you!", "Thanks, it was a pleasure.", "Great, thank you.", "Thanks again."]
_FIXED = {
    Act.AGREE: _AGREEMENTS,
    Act.OFFER: _OFFERS,
    Act.ACCEPT: ["I accept your offer of $P.", "Thank you, I accept $P."],
    Act.REJECT: ["Sorry, I have to decline your offer. Thanks for your time."],
    Act.QUIT: ["We seem too far apart on price, so I'll leave it there. Thanks for your time."],
}


def wordings(state: State, act: Act, holding: bool = False) -> list[list[str]]:
    """What follows the answers in a plain reply: for each place, the choices. `holding` concedes nothing."""
    answering = bool(answer_places(state))
    if act in _FIXED:
        return [_FIXED[act]]
    if act == Act.SAY and state.obstacle:
        return [_OBSTACLES[state.obstacle]]
    if act == Act.ASK and state.asking < state.floor:
        return [_RETRACTIONS, _HOLDS]
    if act == Act.ASK and must_confirm(state):
        return [_SLIPS if is_slip(state) else _CHECKS]
    if act == Act.ASK:
        refusing = state.fresh_bid and not answering and state.bid is not None and state.bid < state.ask
        return [*([_REFUSALS] if refusing else []), _HOLDS if holding else _COUNTERS]
    if answering or closing_answers(state, Move(Act.SAY)):
        return []
    if state.is_agreed or state.stage == Stage.SOLD:
        return [_THANKS]
    return [_INVITATIONS] if state.seller_turns else [_GREETINGS, _INVITATIONS[:4]]


def earlier_replies(state: State) -> set[tuple[str, ...]]:
    """The words of the seller's earlier turns, prices masked."""
    return {tuple(words(turn.masked)) for turn in state.turns if turn.role == SELLER}


def plain_replies(state: State, act: Act, holding: bool, rng: random.Random) -> Iterator[str]:
    """Masked plain replies in a random order, with those that repeat an earlier reply last."""
    places = [rng.sample(choices, len(choices)) for choices in answer_places(state) + wordings(state, act, holding)]
    said = earlier_replies(state)
    repeats = []
    for closer, opener in itertools.product(
        ["", "Thanks for your patience."], ["", "I hear you.", "Thanks for writing."]
    ):
        for parts in itertools.product(*places):
            text = " ".join(filter(None, [opener, *parts, closer]))
            if text and tuple(words(text)) in said:
                repeats.append(text)
            else:
                yield text
    yield from repeats
