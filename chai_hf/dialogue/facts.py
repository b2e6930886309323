"""What the listing states, and which statement answers a question."""

import re
from dataclasses import dataclass
from functools import lru_cache

from chai_hf.dialogue.lexicon import CLOSING_WORDS, HAGGLING_WORDS
from chai_hf.dialogue.numbers import normalise
from chai_hf.dialogue.prices import find_amounts
from chai_hf.dialogue.promises import CONTACT, forbidden_promise
from chai_hf.dialogue.schema import Listing
from chai_hf.dialogue.speech import sentences, stem, words

MAX_QUOTE_WORDS = 24
MAX_STATEMENTS = 300

_COUNT = r"(?:\d+|single|one|two|three|four|five|six|eight)"
_DAMAGE = (
    r"\b(?:scratch|dent|ding|crack|stain|tear|rip|chip|scuff|rust)(?:e?s|p?ed|p?ing)?\b|\bdamage|\bwear\b|\bflaw"
    r"|\bblemish"
)

# What a question is about, and what a statement that answers it holds.
_TOPICS = [
    (re.compile(asked, re.I), re.compile(stated, re.I))
    for asked, stated in [
        (r"\b(?:gas|fuel) (?:mileage|economy)\b|\bmpg\b|\bon gas\b",
         r"mpg\b|\b(?:gas|fuel) (?:mileage|economy|saver)\b"),
        (r"(?<!gas )\bmil(?:es|e?age)\b|\bodometer",
         r"(?:\d.{0,12}\b|\blow )(?:miles|mileage|mi|km)\b|\b(?:mileage|odometer|miles)\b.{0,12}\d"),
        (r"\bhow old\b|\bwhat year\b|\b(?:its|their|the) age\b|\bhow long (?:have|did|has)\b|\bwhen (?:did|was)\b",
         r"\b(?:years?|months?|weeks?) (?:old|ago)\b"
         r"|\b(?:bought|purchased|built|made|from|circa)\b.{0,16}\b(?:19|20)\d\d\b"
         r"|\b(?:used|had|owned)\b.{0,16}\b(?:years?|months?)\b|\bbrand new\b|^(?:19|20)\d\d [a-z]"),
        (_DAMAGE, _DAMAGE),
        (r"\bcondition\b|\bshape\b|\bwrong with\b|\bissues?\b|\bproblems?\b|\b(?:is it|are they) (?:new|used)\b",
         r"\bcondition\b|\b(?:good|great|excellent) shape\b|\b(?:like|brand) new\b"
         r"|\b(?:no|any) (?:\w+ )?(?:issues|problems)\b"
         r"|\b(?:barely|gently|lightly|never|hardly) used\b|\b(?:works|runs) (?:great|well|perfect|fine|good)"),
        (r"\b(?:it|they|everything) (?:still |all )?(?:work|run)s?\b|\bworking\b|\bfunction",
         r"\b(?:works?|runs?) (?:great|well|perfect|fine|good|like|and|smooth|strong|excellent)|\bworking\b"
         r"|\bfunctional\b"),
        (r"\bhow (?:big|large|tall|wide|high|deep|long is)\b|\bsize\b|\bdimensions?\b|\bmeasure|\bsquare f|\bsq\.? ?f",
         r"\d ?(?:cm|mm|in\b|inch|ft|feet|sq|square|\"|'')|\d ?x ?\d|\bsize\b"),
        (r"\bcolou?r\b",
         r"\b(?:black|white|red|blue|green|grey|gray|silver|brown|yellow|pink|beige|gold|orange|purple)\b"),
        (r"\bmade (?:of|from|out)\b|\bmaterial\b|\b(?:kind|type) of wood\b",
         r"\b(?:wood(?:en)?|oak|pine|teak|walnut|maple|leather|metal|steel|aluminum|carbon|glass|fabric|plastic)\b"),
        (r"\bwhy\b.{0,30}\b(?:sell|rid)|\breason\b.{0,24}\b(?:sell|rid)",
         r"\bmoving\b|\bupgrad(?:ed|ing) to\b|\bno longer\b|\bselling (?:\w+ )?because\b|\bdon't (?:need|use|ride)\b"),
        (r"\b(?:pets?|dogs?|cats?)\b", r"\b(?:pets?|dogs?|cats?)\b"),
        (r"\bpark(?:ing)?\b|\bgarage\b", r"\bparking\b|\bgarage\b|\bcarport\b"),
        (r"\bwasher\b|\bdryer\b|\blaundry\b", r"\bwasher\b|\bdryer\b|\blaundry\b|\bw/d\b"),
        (r"\butilit", r"\butilit|\b(?:water|garbage|trash)\b.{0,30}\b(?:paid|included)\b"),
        (r"\bhow many (?:bed|room|bath)", r"(?:\d|one|two|three|four|five)[ -]?(?:bed|br\b|bd\b|bath)"),
        (r"\bamenit|\bfeatures\b",
         r"\bamenit|\bfeatur|\b(?:pool|gym|fitness|laundry|washer|dishwasher|balcony|patio|parking|hardwood)\b"),
        (r"\baccidents?\b|\bwreck", r"\baccidents?\b|\bwreck|\bsalvage"),
        (r"\bcome with\?|\bwhat\b.{0,20}\b(?:included|comes? with)\b|\baccessories\b", r"\bcomes with\b|\binclud"),
    ]
]  # fmt: skip
_VAGUE = frozenset(
    stem(word)
    for word in """include included come comes use used need wondering wonder curious sort type thing things lot long
    new old exactly possibly chance other off allowed allow currently nearby near place unit recently""".split()  # noqa: SIM905
)
# Also where a break was lost: after a full stop with no space, or before a capital that only opens sentences.
_LINE_BREAK = re.compile(
    r"[\n\r•*|]+|\s[-–]\s|(?<=[a-z]{2}[.!])(?=[A-Z][a-z])|(?<=[a-z)]) (?=(?:The|This|These|It|My|We|Everything|There"
    r"|Has|Comes|Includes|Please|Email|Call|Text|Asking|Selling|If|Thanks)\b(?! [A-Z]))"
)
_ABOUT_PRICE = re.compile(
    r"[$€£¥]|\b(?:pric\w*|obo|firm|offers?|asking|cash|paid|retail\w*|msrp|lowest|minimum|floor(?= (?:is|of)\b)|deal"
    r"|sold"
    r"|negotia\w+|discount\w*|financ\w+|deposit|rent is|take less|that works|see you|yours|accept\w*|bucks|dollars)\b",
    re.I,
)


@dataclass(frozen=True)
class Statement:
    """One sentence of the listing. It is `quotable` if it holds no price, promise, contact or mark."""

    text: str
    stems: frozenset[str]
    quotable: bool


def fact_stems(text: str) -> set[str]:
    """The stems of the words that say something about the goods."""
    return {stem(word) for word in words(text) if word not in HAGGLING_WORDS and word not in CLOSING_WORDS}


@lru_cache(maxsize=256)
def statements(listing: Listing) -> tuple[Statement, ...]:
    """The description's sentences, long ones by clause, and then the title."""
    pieces: list[str] = []
    for line in _LINE_BREAK.split(listing.description):
        for sentence in sentences(normalise(line)):
            long = len(sentence.split()) > MAX_QUOTE_WORDS
            pieces += re.split(r"[,;]\s", sentence) if long else [sentence]
    found = []
    for piece in [*pieces[:MAX_STATEMENTS], normalise(listing.title)]:
        text = " ".join(piece.replace("*", " ").split()).strip(" -–+~=_#>.,;:!")
        quotable = (
            0 < len(text.split()) <= MAX_QUOTE_WORDS
            and len(text) <= 10 * MAX_QUOTE_WORDS
            and not re.search(r"[^\w ,.;:!'\"/&%()+°-]|_|\b(?:seller|buyer)\b", text, re.I)
            and not (_ABOUT_PRICE.search(text) or CONTACT.search(text) or forbidden_promise(text, listing))
            and not find_amounts(text, listing.price)
        )
        found.append(Statement(text, frozenset(stem(word) for word in words(text)), quotable))
    return tuple(found)


def look_up(question: str, listing: Listing) -> str | None:
    """The statement that answers `question`, or `None` if the listing has none that may be quoted."""
    *described, title = statements(listing)
    quotable = [statement for statement in (*described, title) if statement.quotable]
    asked = fact_stems(question) - _VAGUE
    wanted = asked - title.stems or (
        asked if re.search(r"\b(?:comes? with|includ|is (?:it|this) an?\b)", question) else set()
    )
    topics = [stated for topic, stated in _TOPICS if topic.search(question)]
    if not topics and (counted := re.search(r"\bhow many ([a-z]+)", question, re.I)):
        topics = [re.compile(rf"\b{_COUNT} (?:\w+ ){{0,2}}{stem(counted[1].lower())}", re.I)]
    if topics:
        matches = [statement for statement in quotable if any(topic.search(statement.text) for topic in topics)]
    else:
        matches = [statement for statement in quotable if 2 * len(wanted & statement.stems) >= len(wanted) > 0]
    return max(matches, key=lambda statement: len(wanted & statement.stems)).text if matches else None


def has_topic(question: str) -> bool:
    """Whether `question` is one of those that buyers commonly ask: age, size, condition and the like."""
    return any(topic.search(question) for topic, _ in _TOPICS)


def names_a_fact(question: str) -> bool:
    """Whether `question` is about something that a listing could state."""
    return has_topic(question) or bool(fact_stems(question))


def summary(listing: Listing) -> str | None:
    """A statement that says more than the title does: the first that is about the goods and not their owner, if any."""
    *described, title = statements(listing)
    fuller = (item for item in described if item.quotable and len(fact_stems(item.text) - title.stems) >= 3)
    best = min(
        fuller,
        key=lambda item: (bool(item.stems & {"i", "my", "we", "our"}), not item.stems & fact_stems(title.text)),
        default=None,
    )
    return best.text if best else None
