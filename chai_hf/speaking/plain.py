"""Plain, correct wording for every move: the text of formal moves, and the reply when no proposal survives."""

import itertools
import random
from collections.abc import Iterator

from chai_hf.dialogue.moves import is_slip, must_confirm
from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import Act, State
from chai_hf.reading.text import words
from chai_hf.speaking.answers import Answer, open_answers

_ANSWERS = {
    "bot": ["I'm an automated assistant, answering for the owner.", "This is the owner's automated assistant."],
    "available": ["It's still available.", "It is still for sale.", "It is still available."],
    "listed": ['The listing says "{}".', 'As the listing says, "{}".'],
    "noted": ['The owner says "{}".', 'A note from the owner says "{}".'],
    "unlisted": [
        "The listing doesn't say, so I'll ask the owner.",
        "That's not in the listing, so I'll ask the owner for you.",
        "I don't know, as the listing doesn't mention it, but I'll ask the owner.",
    ],
    "more": [
        "For what the listing doesn't say, I'll ask the owner.",
        "I'll ask the owner what the listing leaves out.",
    ],
    "offered": ["I can offer {}.", "I'm able to offer {}."],
    "contact": ["I can't share contact details in this chat.", "I don't give out contact details here."],
    "visit": ["The owner will arrange a time with you.", "The owner will get back to you about a time."],
    "delivery": ["You would need to collect it yourself.", "I'm afraid you'd have to collect it yourself."],
    "warranty": ["It comes as is, I'm afraid.", "I'm selling it as is."],
    "free items": ["I can't add anything to what is listed.", "I can only offer what is in the listing."],
}
_SAME_REFUSAL = {"shipping": "delivery", "refunds": "warranty"}

_OBSTACLES = {
    "gone": ["Sorry, it's no longer available.", "I'm sorry, it is no longer for sale."],
    "left": ["No problem. Thanks for your time.", "Understood. Thanks for your interest."],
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


def answer_wordings(answer: Answer) -> list[list[str]]:
    """For each sentence of an answer, its plain wordings."""
    if answer.kind == "declined":
        return [_ANSWERS[extra] for extra in dict.fromkeys(_SAME_REFUSAL.get(extra, extra) for extra in answer.details)]
    joint = " and " if answer.kind == "offered" else '" and "'
    choices = _ANSWERS["more" if answer == Answer("unlisted", ("more",)) else answer.kind]
    return [[choice.format(joint.join(answer.details)) for choice in choices]]


def answer_places(state: State) -> list[list[str]]:
    """For each sentence that answers the buyer, its plain wordings."""
    return [choices for answer in open_answers(state) for choices in answer_wordings(answer)]


def lead(state: State, seed: int = 0) -> str:
    """The answers, as the start of a reply that the proposer goes on with."""
    rng = random.Random(f"{seed}/{len(state.turns)}/{state.listing.title}")
    return " ".join(rng.choice(choices) for choices in answer_places(state))


def wordings(state: State, act: Act, holding: bool = False) -> list[list[str]]:
    """What follows the answers in a plain reply: for each place, the choices. `holding` concedes nothing."""
    answering = bool(answer_places(state))
    if act in _FIXED:
        return [_FIXED[act]]
    if act == Act.SAY and state.obstacle:
        return [_OBSTACLES[state.obstacle]]
    if act == Act.ASK and state.ask < state.listing.floor:
        return [_RETRACTIONS, _HOLDS]
    if act == Act.ASK and must_confirm(state):
        return [_SLIPS if is_slip(state) else _CHECKS]
    if act == Act.ASK:
        refusing = state.fresh_bid and not answering and state.bid is not None and state.bid < state.ask
        return [*([_REFUSALS] if refusing else []), _HOLDS if holding else _COUNTERS]
    if answering:
        return []
    if state.is_agreed:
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
            if tuple(words(text)) in said:
                repeats.append(text)
            else:
                yield text
    yield from repeats
