"""Plain, correct wording for every move: the text of formal moves, and the reply when no proposal survives."""

import itertools
import random
from collections.abc import Iterator

from chai_hf.dialogue.moves import is_settled
from chai_hf.dialogue.questions import Question, open_questions
from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.speech import words
from chai_hf.dialogue.state import Act, State

_ANSWERS = {
    "available": ["It's still available.", "It is still for sale.", "I still have it."],
    "listed": ['The listing says "{}".', 'As the listing says, "{}".'],
    "unlisted": [
        "The listing doesn't say, so I can't confirm that.",
        "I don't have that information, as it's not in the listing.",
        "Sorry, I don't know; the listing doesn't mention it.",
    ],
    "more": ["The listing doesn't say more than that.", "I don't know more, as it's not in the listing."],
    "offered": ["I can offer {}.", "I'm able to offer {}."],
    "contact": ["I can't share contact details in this chat.", "I don't give out contact details here."],
    "visit": [
        "We can arrange a time once the sale is confirmed.",
        "We can talk about timing once the sale is confirmed.",
    ],
    "delivery": ["You would need to collect it yourself.", "I'm afraid you'd have to collect it yourself."],
    "warranty": ["It comes as is, I'm afraid.", "I'm selling it as is."],
    "free items": ["I can't add anything to what is listed.", "I can only offer what is in the listing."],
}
_ANSWERS |= {"shipping": _ANSWERS["delivery"], "refunds": _ANSWERS["warranty"]}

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


def answers_to(question: Question) -> list[str]:
    """The plain answers to a question. One about the price has none, as the move answers it."""
    key = question.detail if question.detail and question.kind in ("declined", "unlisted") else question.kind
    return [answer.format(question.detail) for answer in _ANSWERS.get(key, [])]


def answer_places(state: State) -> list[list[str]]:
    """For each open question, its plain answers."""
    return [choices for choices in map(answers_to, open_questions(state)) if choices]


def wordings(state: State, act: Act, holding: bool = False) -> list[list[str]]:
    """What follows the answers in a plain reply: for each place, the choices. `holding` concedes nothing."""
    answering = bool(answer_places(state))
    if act in _FIXED:
        return [_FIXED[act]]
    if act == Act.ASK and state.ask < state.listing.floor:
        return [_RETRACTIONS, _HOLDS]
    if act == Act.ASK:
        refusing = state.fresh_bid and not answering and state.bid is not None and state.bid < state.ask
        return [*([_REFUSALS] if refusing else []), _HOLDS if holding else _COUNTERS]
    if answering:
        return []
    if is_settled(state):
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
