"""What a seller may not promise or disclose."""

import re

from chai_hf.dialogue.schema import Listing

_PROMISES = {
    "delivery": re.compile(
        r"\bdel[ei]{1,2}ver\w*|\bcome to my\b"
        r"|\bdrop (?:\w+ ){0,2}off (?:at|to|for)\b|\bdrop (?:it|them) (?:off|by)\b|\bdrop-?off\b"
        r"|\b(?:bring|drive|haul|transport) (?:it|them|this)\b(?! down| up\b)"
        r"|\bmeet (?:me|you)\b(?! (?:in the middle|at \$|half))",
        re.I,
    ),
    "shipping": re.compile(
        r"\bship(?:s|ped|ping|ment)?\b|\bpostage\b|\b(?:mail|post|send) (?:it|them)\b|\bcourier", re.I
    ),
    "warranty": re.compile(r"\bwarrant\w+|\bg[ua]{1,2}r[ae]nt\w+", re.I),
    "refunds": re.compile(
        r"\brefund\w*|\bmoney.back\b|(?<!tax )(?<!\bin )\breturns?\b"
        r"|\b(?:take|bring|give) it back\b",
        re.I,
    ),
    "free items": re.compile(
        r"\b(?:throw|toss)\w* (?:\w+ ){0,3}in\b"
        r"|(?<!feel )(?<!smoke.)(?<!pet.)(?<!hands.)(?<!'m )(?<!am )(?<!you )\bfree\b"
        r"|\bno (?:extra )?(?:charge|cost)\b|\bwaive\w*|\bbonus\b|\bgift\b|\bif you (?:\w+ )?(?:include|add|cover)\b"
        r"|\b(?:can|could|will|would) you (?:\w+ )?(?:include|add|cover)\b"
        r"|\bi(?:'ll| will| can) (?:\w+ )?(?:include|add)\b",
        re.I,
    ),
}

NEGATION = re.compile(r"\b(?:no|not|never|none|nothing|without|cannot|cant|dont|wont|nope|nah)\b|n't\b", re.I)

GETTING_IN_TOUCH = re.compile(
    r"\b[A-Z]{2},? \d{5}\b"
    r"|(?i:\b\d+\w* (?:[\w.]+ ){0,3}(?:st|street|ave|avenue|rd|road(?! ?bi)|blvd|boulevard|dr|lane|ln|way|court|ct|pl"
    r"|place|(?<!wheel )(?<!hard )drive"
    r"|circle|terrace|square(?! f)|parkway|highway)\b|\b(?:call|text|e-?mail|whatsapp|contact|website|link|address)\b)"
)
"""A street address, or talk of making contact. The contacts themselves are in `literals.py`."""


def forbidden_promise(text: str, listing: Listing) -> str | None:
    """The first kind of promise that `text` touches and `extras` does not allow."""
    allowed = listing.allowed
    return next((kind for kind, pattern in _PROMISES.items() if kind not in allowed and pattern.search(text)), None)
