"""The plain phrases for each occasion and tactic, all model-written.

In a phrase, `(a|b)` is a choice and `{name}` is one of `_PARTS`, the reason or a word for the item. No phrase says
"final", refuses bluntly or opens with "that", which could be taken for an answer that stands before it.
"""

import random
import re
from collections.abc import Mapping

_PARTS = {
    "lower": (
        "I (can|could) (come down|go down|drop) to $P( for you| on {item}|)",
        "I (can|could) (do|make it) $P( for you|)",
        "I (can|could) do $P (for|on) {item}",
        "I (can|could) (bring the price down|lower the price|drop the price) to $P",
        "I'd (take $P for {item}|come down to $P)",
        "I (can|could) offer {item} (to you |)for $P",
        "I'm willing to (go|come down) to $P( on {item}|)",
    ),
    "bare": ("I (can|could) (do|come down to|go down to|drop to) $P", "I (can|could) do $P for {item}"),
    "keep": (
        "I'd (like|prefer) to (stay at|stick with) $P( for now| for {item}|)",
        "I'd (like|prefer) to keep (the price|{item}) at $P( for now|)",
        "I'm still (hoping to get|looking for) $P for {item}",
        "I'm (staying at|keeping the price at) $P for (now|the moment)",
        "I'd still like $P for {item}",
    ),
    "try": (
        "(could|would) you (do|consider) $P( for {item}|)?",
        "(how|what) about $P( for {item}|)?",
        "would $P (work for|suit) you?",
        "how does $P sound( for {item}|)?",
        "what would you say to $P( for {item}|)?",
    ),
    "ask_back": (
        "(would|could) that work for you?",
        "how does that sound( to you|)?",
        "what do you (think|say)?",
        "(could|can) you manage that?",
    ),
    "how_close": (
        "(could|can) you (come|get) any closer to that?",
        "how close to that (could|can) you (get|come)?",
        "(would|could) that work for you?",
        "is there any room on your side?",
    ),
    "thanks": ("(thanks|thank you) for (the|your) offer", "I appreciate (the|your) offer"),
    "raised": (
        "(thanks|thank you) for (coming up|raising your offer|the new offer)",
        "I appreciate (you coming up|the higher offer|you moving up)",
    ),
    "more": (
        "I was hoping for (more|something higher)",
        "I'd (need|be looking for) (more than that|something higher)",
        "I can't (quite get there|go quite that far)",
    ),
    "see": (
        "I (understand wanting|can see why you'd want) to (pay less|keep the cost down)",
        "I (understand|can see) where you're coming from",
        "I understand you'd like (a better price|to pay less)",
    ),
    "soon": (
        "if you can (pick {it} up|come and get {it}) (soon|fairly soon)",
        "for a (quick|prompt) pickup",
    ),
    "collecting": ("(since|as) you('d| can) (pick {it} up|come and get {it})( yourself|)",),
    "questions": (
        "what would you like to know about {item}?",
        "is there anything you'd like to know about {item}?",
        "do you have any questions about {item}?",
        "(feel free to|just) ask if you have any questions about {item}.",
        "I'm happy to answer (any |)questions about {item}( or talk about the price|).",
        "let me know if you have (a question about {item}|any questions), or would like to make an offer.",
    ),
    "glad": ("great", "wonderful", "perfect", "excellent"),
}

_LOWER = {
    "plain": ("{bare}.",),
    "reason": (
        "{lower}, which I think is fair (given that|considering|since) {reason}.",
        "{lower}. I think that's (a fair price|good value), (given that|as|since) {reason}.",
    ),
    "reason quoted": ("{lower}, which I think is fair for what you're getting: {reason}.",),
    "understanding": (
        "{see}, so {lower}.",
        "I'd like to (make this work|find a price that suits us both), so {lower}.",
    ),
    "pickup": ("{soon}, {lower}.",),
    "pickup offered": ("{collecting}, {lower}.",),
}
_KEEP = {
    "plain": ("I'd (like|prefer) to (stay at|stick with) $P.", "I'm still (asking|looking for) $P."),
    "reason": ("{reason}, so {keep}.", "(since|given that) {reason}, {keep}.", "I hear you, but {reason}, so {keep}."),
    "reason quoted": ("{keep}, given what you're getting: {reason}.",),
    "understanding": ("{see}, but {keep}.",),
    "question": ("{thanks}, but {keep}. {how_close}", "(sorry|I'm sorry), but {keep}. {how_close}"),
}
_COUNTERS = {
    "counter": _LOWER | {"question": ("{thanks}, but {more}. {try}", "{thanks}. {lower}. {ask_back}")},
    "closer": _LOWER
    | {
        "understanding": ("{raised}, and in return {lower}.", "{raised}. {lower}."),
        "question": ("we're getting closer. {try}", "{raised}. {try}"),
    },
    "discount": _LOWER | {"question": ("{lower}. {ask_back}",)},
    "hold": _KEEP,
    "stand": _KEEP,
    "stay": _KEEP | {"question": ("{keep}. What (price|figure) did you have in mind?", "{keep}. {how_close}")},
}

PHRASES: dict[str, tuple[str, ...]] = {
    **{f"{name} {tactic}": texts for name, tactics in _COUNTERS.items() for tactic, texts in tactics.items()},
    "quote": ("I'm (asking|looking for) $P for {item}.", "the price (for|on) {item} is $P.", "my asking price is $P."),
    "remind": (
        "(just let me know|let me know) if you'd like {item} at $P.",
        "my price for {item} is still $P, if you'd like to go ahead.",
        "would you like to go ahead with {item} at $P?",
    ),
    "agree": (
        "(okay|alright|sure), (I can do|I'll take|let's do) $P for {item}. (It's a deal|You have a deal|Thank you)!",
        "$P (works for me|is fine with me|sounds fair to me), so (we have a deal|it's a deal).",
        "(you have|we have|it's) a deal at $P( for {item}|). (Thank you|Thanks)!",
        "I'm happy (to accept|with) $P for {item}. (Thank you|We have a deal)!",
    ),
    "confirm": (
        "{glad}, (we have|it's) a deal at $P( for {item}|)!",
        "{glad}, (we're agreed|we're all set) (at|on) $P for {item}. (Thank you|Thanks)!",
        "{glad}, $P it is. (Thank you|Thanks so much|I hope you enjoy {item})!",
        "{glad}, $P for {item} it is. (Thank you|Thanks)!",
    ),
    "recap": ("we agreed on $P for {item}.", "the price that we agreed for {item} is $P."),
    "record": (
        "(thank you|thanks)! (I'm sending|I've sent|here is) the offer for {item} at $P, (for you to accept|to make it "
        "official).",
        "to make it official, (I'm sending|I've sent|here is) (the|an) offer at our agreed $P( for {item}|).",
    ),
    "formal": (
        "(I'm sending|I've sent) (that|it) as (an|a formal) offer(| for you to look at|, in case it suits you).",
    ),
    "formal deal": (
        "(I'm sending|I've sent|here is) the (formal |)offer (for you to accept|to make it official).",
        "(just|please) accept the offer here (to make it official|to confirm).",
    ),
    "accept": (
        "(thank you|thanks|great), I (accept|gladly accept) your offer of $P( for {item}|)!",
        "I'm happy to accept $P for {item}. Thank you!",
    ),
    "reject": ("{thanks}, but we're too far apart, so I have to decline. Good luck with your search!",),
    "quit": ("we seem too far apart on price, so I'll leave it there. Thanks for your time.",),
    "retract": ("(sorry|I'm sorry), I can't keep to the earlier price after all. (My price is|I'm asking) $P.",),
    "check": (
        "just to (check|confirm), would you like {item} for $P?",
        "(to confirm|so that I have it right), do you want {item} for $P?",
    ),
    "check terms": ("(in the meantime|either way), would you like {item} for $P (without that|as listed)?",),
    "slip": ("your offer is far above my price, so it may be a typo. Did you mean $P?",),
    "greet": ("thanks for (getting in touch|your message|reaching out). {questions}", "{questions}"),
    "interest": (
        "(thanks|thank you) for your interest in {item}. (What would you like to know|Any questions I can answer)?",
        "(glad|I'm glad|good to hear) you're interested in {item}. (Ask me anything, or|Feel free to) make an offer.",
        "(glad|I'm glad) {item} caught your eye. {questions}",
    ),
    "invite": ("{questions}",),
    "chat": ("(got it|understood|good to know|I see). {questions}", "thanks for letting me know. {questions}"),
    "thanks": (
        "(you're welcome|happy to help)! Let me know if you'd like to (go ahead with|make an offer on) {item}.",
    ),
    "later": (
        "(of course|no problem), take your time. (Just write|Let me know) if you'd like to go ahead with {item}.",
    ),
    "thank": (
        "(thank you|thanks|thanks so much), and I hope you (enjoy|love|are happy with) {item}!",
        "(thank you|thanks), it was (a pleasure|great) (doing business|dealing) with you!",
        "(I'm glad|glad) we could (work it out|make a deal|agree on {item}). (Thank you|Thanks again)!",
    ),
    "gone": ("(sorry|I'm sorry), {its} no longer (available|for sale).",),
    "left": (
        "(no problem|understood|I understand), and thanks for your (time|interest in {item}).",
        "(no problem|understood|I understand). Thanks for (looking|asking), and good luck with your search!",
    ),
    "reserved": (
        "sorry, {its} reserved for another buyer at the moment.",
        "I'm afraid {its} reserved for someone else right now, so I can't take an offer.",
    ),
    "scam": (
        "I can't go ahead on that basis. I'll pass your message to the owner.",
        "I can't help with that, so I'm leaving this chat to the owner.",
    ),
    "complaint": (
        "I'm sorry to hear that. I'll pass your message to the owner.",
        "I'm sorry about that. I'll ask the owner to look into it.",
    ),
    "language": (
        "sorry, I can only reply in English. I'll pass your message to the owner.",
        "I'm afraid I only understand English, so I'll ask the owner to reply.",
    ),
    "person": (
        "this chat is automated, so I'll ask the owner to reply in person.",
        "as an automated assistant, I'll pass you on to the owner.",
    ),
    "terms": (
        "(I can't decide that myself|I can't agree to that on my own), (so|but) I'll (ask the owner|pass it on to the "
        "owner|check with the owner)( for you|).",
        "I'll (have|need) to ask the owner about that(, as it's not my decision| before I can agree to anything).",
    ),
}
"""By occasion, and for a counter by occasion and tactic."""

_CHOICE, _NAME = re.compile(r"\(([^()]*)\)"), re.compile(r"\{(\w+)\}")
_OPENING = re.compile(r"(?:^|(?<=[.!?] ))[a-z]")


def draw(phrase: str, words: Mapping[str, str], rng: random.Random) -> str:
    """One wording of a phrase, with capitals. `words` has the reason and the item's, which are put in as they are."""

    def expanded(text: str) -> str:
        chosen = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), text)
        return _NAME.sub(
            lambda name: words[name[1]] if name[1] in words else expanded(rng.choice(_PARTS[name[1]])), chosen
        )

    return _OPENING.sub(lambda letter: letter[0].upper(), expanded(phrase))
