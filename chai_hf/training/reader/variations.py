"""Examples for the reader, varied at random in ways that keep their labels true."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from chai_hf.dialogue.schema import BUYER
from chai_hf.training.reader.examples import TurnExample, unmark

_OPENERS = ("hi", "hey", "Hello,", "hiya", "yo", "Hi there!", "um", "so", "well", "Good morning.", "mate", "look,")
_CLOSERS = ("lol", "mate", "x", "bro", "tbh", "man", "haha", "dude", "pal", "...", "!!", "then")
_WORD = re.compile(r"(?<![\[\w])[A-Za-z]{4,}\b(?!:)")
_NUMBER_WORD = re.compile(r"teen|ty$|hundred|thousand|grand|half|three|four|five|seven|eight|nine|twelve|middle", re.I)
_SHORT = {"you": "u", "your": "ur", "are": "r", "please": "pls", "tomorrow": "tmrw", "thanks": "thx", "about": "bout"}


def vary(example: TurnExample, companions: Sequence[TurnExample], rng: random.Random) -> TurnExample:
    """The example as another person might type it, at times joined to one of `companions`."""
    if example.role == BUYER and "language" not in example.flags and companions and rng.random() < 0.25:
        example = _joined(example, rng.choice(companions), rng)
    if rng.random() < 0.15:
        example = _rescaled(example, rng)
    text = example.text
    if rng.random() < 0.08:
        text = f"{rng.choice(_OPENERS)} {text}"
    if rng.random() < 0.06:
        text = f"{text} {rng.choice(_CLOSERS)}"
    if rng.random() < 0.3:
        text = re.sub(r"\[(\w+):(\$?)(?=\d)", lambda mark: f"[{mark[1]}:{'' if mark[2] else rng.choice('$$£€')}", text)
    # A question mark can be all that tells a doubt from a yes.
    return replace(example, text=carelessly(text, rng, "" if len(text.split()) < 5 else "?"))


def is_companion(example: TurnExample) -> bool:
    """Whether the example asks or adds something that leaves another's intent and price as they were."""
    kinds = {kind for kind, _, _ in unmark(example.text)[1]}
    quiet = not {"language", "scam", "complaint", "discount", "price"} & set(example.flags)
    asks = bool(kinds or example.flags) and kinds <= {"fact", "visit"}
    return example.role == BUYER and example.intent == "none" and quiet and asks and len(example.text) < 70


def carelessly(text: str, rng: random.Random, also_dropped: str = "?") -> str:
    """At times without punctuation, with short spellings, or with a typo."""
    if rng.random() < 0.25:
        text = re.sub(rf"'|[.,!{also_dropped}]+(?=[\s}}>]|$)", "", text) or text
    if rng.random() < 0.1:
        text = re.sub(r"\b[a-z]+\b(?!')", lambda word: _SHORT.get(word[0], word[0]), text)
    words = [word for word in _WORD.finditer(text) if not _NUMBER_WORD.search(word[0])]
    if words and rng.random() < 0.15:
        word = rng.choice(words)
        at = rng.randrange(word.start() + 1, word.end() - 1)
        slip = rng.choice([text[at + 1], text[at + 1] + text[at], text[at] * 2 + text[at + 1]])
        text = text[:at] + slip + text[at + 2 :]
    return text


def _rescaled(example: TurnExample, rng: random.Random) -> TurnExample:
    """A row with one plain price, for a dearer item or at a little over the list price."""
    marks = re.findall(r"\[(\w+):([^\]]*)\]", example.text)
    if len(marks) != 1 or marks[0][0] != "price" or not (plain := re.fullmatch(r"([$£€]?)(\d+)", marks[0][1])):
        return example
    if not 0.4 <= (share := int(plain[2]) / example.list_price) <= 1.1:
        return example
    price = round(int(plain[2]) * 10 ** rng.uniform(0, 3.5)) if rng.random() < 0.4 else int(plain[2])
    text = example.text.replace(f":{plain[0]}]", f":{plain[1]}{price:{rng.choice(['', ','])}}]")
    return replace(example, text=text, list_price=price / rng.choice([share, rng.uniform(1, 1.2)]))


def _joined(example: TurnExample, other: TurnExample, rng: random.Random) -> TurnExample:
    if example.intent in ("leave", "withdraw", "ack"):
        return example
    texts = [example.text, other.text][:: 1 if example.intent == "yes" else rng.choice([1, -1])]
    joint = " " if texts[0][-1] in ".!?" else rng.choice([" ", ". ", ", ", " and ", " also "])
    return replace(example, flags=tuple({*example.flags, *other.flags}), text=joint.join(texts))
