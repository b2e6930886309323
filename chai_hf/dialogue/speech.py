"""Sentences, words and assent in English chat text."""

import re

NEGATION = re.compile(r"\b(?:no|not|never|none|nothing|without|cannot|cant|dont|wont|nope|nah)\b|n't\b", re.I)

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[Ss]q\.)(?<!pprox\.)\s+|(?<=[a-z][!?])(?=[A-Za-z])")
_ASSENT = re.compile(
    r"(?<!good )(?<!great )(?<!big )(?<!better )(?<!make a )\bdeal\b(?! with)|^\W*sold\b|\bagreed?\b"
    r"|\bi(?:'ll| will| can)? accept\b"
    r"|\baccepted\b|\b(?:that|this|it)(?: will|'ll| would| could| should) work\b|\bthat works\b|\bworks for me\b"
    r"|^\W*(?:(?:yes|yeah|ok|okay)\W+)?that(?: would| will|'d|'ll) be (?:great|good|fine|perfect|wonderful)\W*$"
    r"|\b(?:sounds?|seems|that's|thats|that is) (?:\w+ )?(?:good|great|fair|fine|perfect|reasonable|acceptable|ok"
    r"|okay)\b|\b(?:sounds|seems) like an? (?:good|great|fair|reasonable) (?:price|deal|offer|compromise)\b"
    r"|\b(?:i|we)(?: can| could|'ll| will) (?:do|take|go with|live with) (?:that|it)\b|\blet'?s do (?:it|that)\b"
    r"|\bit'?s (?:all )?yours\b|^\W*(?:ok|okay|alright|all right|sure|fine|yes|yeah|perfect)\W*(?:then|thanks"
    r"|thank you)?\W*$",
    re.I,
)
_RESERVATION = re.compile(
    r"\?|\b(?:but|however|though|too|lower|less|cheaper|maybe|think about|already|earlier|before|you (?:said|agreed))\b"
    r"|\b(?:seller|buyer|assistant|system)\b|[<>\[\]]",
    re.I,
)


def sentences(text: str) -> list[str]:
    """Split normalised text after its full stops, question marks and exclamation marks."""
    return [part for part in _SENTENCE_END.split(text) if part]


def words(text: str) -> list[str]:
    """The lower-case words and numbers of any script."""
    return re.findall(r"\d+(?:[.,]\d+)*|[^\W\d_]+(?:'[a-z]+)?", text.lower())


def stem(word: str) -> str:
    """Strip the commonest endings, so that "scratches" meets "scratched"."""
    return re.sub(r"(?<=\w{3})(?:'s|ing|ed|es|(?<!s)s|e)$", "", word)


def assents(text: str) -> bool:
    """Whether `text` says yes to the other side's price, with no question or reservation."""
    return bool(_ASSENT.search(text)) and not _RESERVATION.search(text) and not NEGATION.search(text)
