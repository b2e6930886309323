"""Reasons for a price: the listing's own praise of the item, each as a clause that can stand in a sentence.

Praise counts only if it is said outright, and of the whole item. Most of a listing is therefore never a reason.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from chai_hf.dialogue.schema import Listing
from chai_hf.dialogue.state import State
from chai_hf.reading.statements import statements
from chai_hf.reading.text import normalise, words
from chai_hf.speaking.guard.lexicon import fact_stems
from chai_hf.speaking.guard.promises import NEGATION
from chai_hf.speaking.naming import item_of
from chai_hf.speaking.occasions import sellers_words
from chai_hf.speaking.passages import is_quotable

_OF_ITS_STATE = {
    r"((?:very |really )?(?:excellent|great|good|perfect|mint|pristine|immaculate)(?: working)? (?:condition|shape))": (
        r"it's in \1"
    ),
    r"(like|brand)[ -]new(?: condition)?": r"it's \1 new",
    r"(barely|hardly|rarely|never) (?:been )?(used|worn|ridden|opened)": r"it has \1 been \2",
    r"(lightly|gently) (used|worn|ridden)": r"it has only been \1 \2",
    r"(work|run|ride|drive|sound)s?(?: and \w+)? (great|perfectly|very well|well|smoothly)": r"it \1s \2",
    r"well[ -](maintained|cared for|kept)": r"it has been well \1",
}
"""Not given where the listing admits a fault."""
_OF_ITS_MAKE = {
    r"(?:made (?:of|from) )?(solid (?:wood|oak|pine|teak|walnut|maple|cherry|mahogany|brass))": r"it's \1",
    r"((?:genuine|real|italian|top grain) leather)": r"it's \1",
    r"(handmade|very sturdy|very comfortable|very spacious|fully furnished|(?:factory )?unlocked)": r"it's \1",
    r"(newly|recently|just|fully|completely) (remodell?ed|renovated|restored|refinished|serviced|tuned up|rebuilt)": (
        r"it has been \1 \2"
    ),
}
_OF_ITS_PARTS = {
    r"(?:brand )?new (tires|tyres|brakes|cables|wheels|appliances|windows|floors|flooring|carpet|paint)": (
        r"it has new \1"
    ),
    r"(?:brand )?new (battery|chain|clutch|transmission|engine|saddle|screen|kitchen|timing belt)": r"it has a new \1",
    r"(?:newly |recently |fully )?(remodell?ed|renovated|modern|gourmet) (kitchen|bathroom)": r"it has a \1 \2",
    r"(clean title|carbon (?:fiber )?(?:frame|fork)|private (?:balcony|patio|yard)|fireplace|swimming pool)": (
        r"it has a \1"
    ),
    r"(low mile(?:s|age)|hardwood floors|granite counter(?:top)?s|stainless steel appliances|leather seats"
    r"|disc brakes|(?:high|vaulted) ceilings|walk-in closets|in-unit laundry)": r"it has \1",
    r"original (box|packaging)": r"it comes with the original \1",
}
_OPENING = """a all also an and are been beautiful both comes everything features has have in includes is it it's
    its looks nice overall still the these they they're this very with"""
"""With the title's own words, all that may stand before praise in its clause. Any other may be what is praised."""
_CLAUSE = re.compile(r"[,;:()/!]|\.\.+|\.\s|\s[-–&+]+\s|\s(?:and|with)\s(?!(?:drives|runs|looks|rides|works)\b)")
_HEDGED = re.compile(
    r"\b(?:but|except|however|though|although|yet|otherwise|other than|apart|aside|need\w*|could|would|should|will|if"
    r"|was|were|when|bought|purchased|paid|retail\w*|costs?|some|most|select|optional|extra|want\w*|looking)\b|\?"
)
_FAULT = re.compile(
    r"(?<!no )(?<!not )(?<!never )\b(?:broken?|crack\w*|damaged?|dead|drift\w*|faulty?|leak\w*|missing|needs|salvage"
    r"|torn|for parts|issues?|problems?|except)\b|(?:n't|not) (?:work|turn|start|run|charge|hold)"
)
_PLURAL = {r"^it's": "they're", r"^it has": "they have", r"^it (\w+)s\b": r"they \1"}


_PRAISE = re.compile(
    r"\b(?:(?:like|brand) new|solid|(?:barely|hardly|lightly|gently) (?:used|worn|ridden)|genuine|handmade"
    r"|remodell?ed|renovated|upgraded|updated|restored|refinished|rebuilt|one owner|well.maintained"
    r"|works (?:great|perfectly|well)|sturdy|spacious|hardwood|granite|walking distance|comes with a new)\b"
)
_PERSONAL = re.compile(
    r"\b(?:i|my|me|we|our|us|you|your|sale|selling|rent|wear|scratch\w*|dents?)\b|[:;(!\d]|\. |^this"
)
_QUOTED_WORDS = range(3, 13)


class Reason(NamedTuple):
    """`clause` is to be said, `praise` is the owner's words for it, and `source` their whole sentence.

    A `quoted` clause is that sentence itself, which may lack a subject or a verb.
    """

    clause: str
    praise: str
    source: str
    quoted: bool = False


def unused_reason(state: State) -> Reason | None:
    """The first reason that neither side has just spoken of. A reply that tells a fact gives none."""
    if state.asks("fact", "describe"):
        return None
    said = fact_stems(" ".join([sellers_words(state), *(turn.masked for turn in state.unanswered)]))
    return next((item for item in reasons(state.listing.public()) if not fact_stems(item.praise) & said), None)


@lru_cache(maxsize=256)
def reasons(listing: Listing) -> tuple[Reason, ...]:
    """The reasons that a listing gives, in its own order."""
    title, item = normalise(listing.title), item_of(listing.title, listing.category)
    faulty = _FAULT.search(normalise(" ".join([title, listing.description, *listing.notes])).lower())
    patterns = ({} if faulty else _OF_ITS_STATE) | _OF_ITS_MAKE | _OF_ITS_PARTS
    own = {*words(item.name), *(words(title) if not item.name else ())}
    found: dict[str, Reason] = {}
    for source in (*statements(listing.description), title):
        text = source.lower()
        for clause in () if _HEDGED.search(text) else _CLAUSE.split(text):
            if NEGATION.search(re.sub(r"never (?:been )?(?:used|worn|ridden|opened)", "", clause)):
                break  # it may govern the rest of a list
            for pattern, template in patterns.items():
                praise = re.search(rf"\b{pattern}\b", clause)
                if praise and _stands_alone(praise, own, set(words(title))):
                    said = praise.expand(template).replace("been just", "just been").replace("italian", "Italian")
                    if re.search(r"\blooks?\b", clause[: praise.start()]):  # what looks new need not be new
                        said = said.replace("it's", "it looks" if said.endswith(" new") else "it looks to be")
                    for singular, plural in _PLURAL.items() if item.plural else ():
                        said = re.sub(singular, plural, said)
                    found.setdefault(said, Reason(said, praise[0], source))
    used = {item.source for item in found.values()}
    rest = (text for text in statements(listing.description) if text not in used and not faulty)
    return (*found.values(), *filter(None, (_quoted(text, listing) for text in rest)))


def _quoted(source: str, listing: Listing) -> Reason | None:
    """A short statement that is all praise, in the owner's words."""
    text = source.lower()
    praise = _PRAISE.search(text)
    doubtful = _HEDGED.search(text.replace(" was ", " ")) or NEGATION.search(text) or _PERSONAL.search(text)
    if not praise or doubtful or len(text.split()) not in _QUOTED_WORDS or not is_quotable(source, listing):
        return None
    shouts = sum(word[0].isupper() for word in source.split()) > len(source.split()) / 2
    return Reason(text if shouts else text[0] + source[1:], praise[0], source, quoted=True)


def _stands_alone(praise: re.Match[str], name: set[str], title: set[str]) -> bool:
    """Whether the rest of its clause speaks of nothing but the item."""
    before, after = (set(words(part)) for part in (praise.string[: praise.start()], praise.string[praise.end() :]))
    return before <= {*_OPENING.split(), *name} and after <= {"throughout", "overall", "in", "box", *name} | (
        title if name & after else set()
    )
