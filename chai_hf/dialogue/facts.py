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
    r"|\bblemish|\bdefect|\b(?:nick|scrape|mark(?:ing)?)s\b"
)
_CONDITION = (
    r"\w \bconditions?\b|\bcondition\W+\w|\b(?:good|great|excellent|perfect) shape\b|\b(?:like|brand)[ -]new\b"
    r"|\b(?:no|any) (?:\w+ )?(?:issues|problems)\b"
    r"|\b(?:barely|gently|lightly|never|hardly|rarely) (?:used|ridden|opened)"
)
_USE = (
    r"\b(?:new|used) or (?:new|used)\b|\b(?:is|isn't|are) (?:it|this|they|these|the \w+) (?:brand )?(?:new|used)\b"
    r"|\b(?:they're|it's) (?:brand )?new\b|\b(?:been|was it|n?ever) used\b|\bhow new\b"
)
_WORKING = (
    r"\b(?:it|they|everything) (?:still |all |both |really )?(?:work|run)s?\b(?! (?:for|out))|\bworking\b|\bfunction"
)

# What a question is about, and what a statement that answers it holds.
_TOPICS = [
    (re.compile(asked, re.I), re.compile(stated, re.I))
    for asked, stated in [
        (r"\b(?:gas|fuel) (?:mill?e?age|economy)\b|\bmpg\b|\bon gas\b",
         r"mpg\b|\b(?:gas|fuel) (?:mileage|economy|saver)\b"),
        (r"(?<!gas )\bmil(?:es(?! away| from)|l?e?age)\b|\bodometer",
         r"(?:\d.{0,12}\b|\blow )(?:miles|mileage|mi|km)\b|\b(?:mileage|odometer|miles)\b.{0,12}\d"),
        (r"\bhow old\b|\bwhat year\b|\b(?:its|their|the) age\b|\bhow long (?:ago|you|have|did|has)\b"
         r"|\bwhen\b.{0,30}\b(?:buy|bought|get it|purchased?|made|built|manufactured)\b"
         r"|\bhad (?:it|them) (?:for )?long\b",
         r"\b(?:years?|months?|weeks?) old\b|\b(?:bought|purchased|got (?:it|th\w+))\b.{0,40}\b(?:ago|back|last)\b"
         r"|\b(?:bought|purchased|built|made|from|circa)\b.{0,16}\b(?:19|20)\d\d\b"
         r"|\b(?:used|had|owned)\b.{0,16}\b(?:years?|months?)\b|\bbrand new\b|^(?:19|20)\d\d [a-z]"),
        (_DAMAGE, _DAMAGE),
        (r"\bcondition\b|\bshape\b|\bwrong with\b|(?<!\ban )\bissues?\b|(?<!\ba )\bproblems?\b",
         rf"{_CONDITION}|\b(?:works|runs|drives|rides) (?:great|well|perfect|fine|good|like new)"),
        (_USE, r"\b(?:like|brand)[ -]new\b|\bnew in\b|\bunopened\b|\b(?:un)?used\b(?! (?:as|to|in|with)\b)"),
        (_WORKING,
         r"\b(?:works?|runs?) (?:great|well|perfect|fine|good|like|and|smooth|strong|excellent)|\bworking\b"
         r"|\bfunctional\b"),
        (r"\bhow (?:big|large|tall|wide|high|deep|long (?:is it|are they))\b"
         r"|\bsize\b|\bdimensions?\b|\bmeasure|\bsquare f|\bsq\.? ?f",
         r"\d[ -]?(?:cm|mm|in\b|inch|ft|feet|sq|square|\"|'')|\d ?x ?\d|\bsize\b"),
        (r"\bcolou?r\b",
         r"\b(?:black|white|red|blue|green|grey|gray|silver|brown|yellow|pink|beige|gold|orange|purple)\b"),
        (r"\bmade (?:of|from|out)\b|\bmaterial\b|\b(?:kind|type) of wood\b",
         r"\b(?:wood(?:en)?|oak|pine|teak|walnut|maple|leather|metal|steel|aluminum|carbon|glass|fabric|plastic)\b"),
        (r"\b(?:why|how come|reason)\b.{0,30}\b(?:sell|sold|rid\b)",
         r"\bmoving\b|\bupgrad(?:ed|ing) to\b|\bno longer\b|\bselling (?:\w+ )?because\b|\bdon't (?:need|use|ride)\b"
         r"|\b(?:make|making|need) (?:\w+ ){0,2}(?:room|space)\b|\bdownsiz|\bchanged my mind\b"),
        (r"\b(?:pets?|dogs?|cats?)\b", r"\b(?:pets?|dogs?|cats?)\b"),
        (r"\bpark(?:ing)?\b|\bgarage\b", r"\bparking\b|\bgarage\b|\bcarport\b"),
        (r"\bwasher\b|\bdryer\b|\blaundry\b", r"\bwasher\b|\bdryer\b|\blaundry\b|\bw/d\b"),
        (r"\butil|\b(?:water|electric\w*|heat)\b.{0,30}\bincluded\b",
         r"\butilit|\b(?:water|garbage|trash)\b.{0,30}\b(?:paid|included)\b"),
        (r"\bhow many (?:bed|room|bath)", r"(?:\d|one|two|three|four|five)[ -]?(?:bed|br\b|bd\b|bath)"),
        (r"\bamenit|\bfeatures\b|\bperks\b",
         r"\bamenit|\bfeatur|\b(?:pool|gym|fitness|laundry|washer|dishwasher|balcony|patio|parking|hardwood)\b"),
        (r"\baccidents?\b|\bwreck", r"\baccidents?\b|\bwreck|\bsalvage"),
        (r"\bneighbou?rhood\b|\b(?:the|good|nice|quiet|safe) (?:area|location)\b|\bwhere\b.{0,20}\blocated\b",
         r"\bneighbou?rhood\b|\blocated\b|\b(?:great|prime|quiet|convenient) location\b|\bclose to\b"
         r"|\b(?:walk\w*|minutes|blocks)\b.{0,16} (?:to|from)\b"),
        (r"\b(?:storage|memory|gigs?|gb)\b", r"\d ?[gt]b\b|\bstorage\b"),
        (r"\b(?:original|only|first|many|previous) owners?\b",
         r"\b(?:one|\d\w*|single|original|first|previous) (?:\w+ )?owners?\b"),
        (r"\bsmok", r"smok"),
        (r"\b(?:un)?furnished\b", r"furnished\b"),
        (r"\bcome with(?:\?| any(?:thing| other))|\bwhat\b.{0,20}\b(?:included|comes? with)\b|\baccessories\b",
         r"\bcomes with\b|(?<!not )\binclud|\baccessories\b"),
    ]
]  # fmt: skip
_VAGUE = frozenset(
    stem(word)
    for word in """include included come comes use used need wondering wonder curious sort type thing things lot long
    new old exactly possibly chance other off allowed allow currently nearby near place unit recently
    full big nice basic fact facts actually though ever still sure history car vehicle bike phone apartment
    property""".split()  # noqa: SIM905
)
# Also where a break was lost: after a full stop with no space, or before a capital that only opens sentences.
_LINE_BREAK = re.compile(
    r"[\n\r•*|]+|\s[-–]\s|(?<=[a-z]{2}[.!])(?=[A-Z][a-z])|(?<=[a-z)]) (?=(?:The|This|These|It|My|We|Everything|There"
    r"|Has|Comes|Includes|Please|Email|Call|Text|Asking|Selling|If|Thanks)\b(?! [A-Z]))"
)
_ABOUT_A_PART = re.compile(
    r"\bbrand[ -]new (?!condition|unopened|never|unused)([a-z]+)|^(?:the )?([a-z]+) are (?:\w+ )?in .{0,16}condition",
    re.I,
)
_ABOUT_THE_AD = re.compile(
    r"\b(?:ad|post\w*|scam\w*|respon\w+|repl\w+|please|check|click|see|look|pic\w*|photos?|interested|you|your|appointment"
    r"|open house|hours|[ap]m)\b",
    re.I,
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
    for line in _LINE_BREAK.split(re.sub(r":\s*\n[\s*•-]*", ": ", listing.description)):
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
    asked = fact_stems(question) - _VAGUE
    wanted = asked - title.stems or (
        asked if re.search(r"\b(?:comes? with|includ|is (?:it|this) an?\b)", question) else set()
    )
    topics = [stated for topic, stated in _TOPICS if topic.search(question)]
    if not topics and (counted := re.search(r"\bhow many ([a-z]+)", question, re.I)):
        topics = [re.compile(rf"\b{_COUNT} (?:\w+ ){{0,2}}{stem(counted[1].lower())}", re.I)]
    if topics:
        return _best(topics, wanted, listing)
    matches = [item for item in (*described, title) if item.quotable and wanted and wanted <= item.stems]
    return matches[0].text if matches else None


def look_near(question: str, listing: Listing) -> str | None:
    """A partial answer: the condition for wear and the reverse, or one with the last word asked and half of all."""
    *described, title = statements(listing)
    if re.search(f"{_DAMAGE}|{_USE}|{_WORKING}", question, re.I):
        return _best([re.compile(_CONDITION, re.I)], set(), listing)
    if re.search(r"\b(?:condition|shape)\b", question, re.I):
        return _best([re.compile(_DAMAGE, re.I)], set(), listing)
    wanted = set() if has_topic(question) else fact_stems(question) - _VAGUE - title.stems
    last = next((stem(word) for word in reversed(words(question)) if stem(word) in wanted), None)
    matches = [
        item
        for item in described
        if item.quotable and last in item.stems and 2 * len(wanted & item.stems) >= len(wanted)
    ]
    return max(matches, key=lambda item: len(wanted & item.stems)).text if matches else None


def _best(topics: list[re.Pattern[str]], wanted: set[str], listing: Listing) -> str | None:
    """Of the statements on these topics, the one with most of the wanted words, and then the fewest on other things."""
    known = wanted | statements(listing)[-1].stems

    def on_topic(statement: Statement) -> bool:
        text = _ABOUT_A_PART.sub(lambda part: "" if fact_stems(part[1] or part[2]) - known else part[0], statement.text)
        return statement.quotable and any(topic.search(text) for topic in topics)

    def merit(statement: Statement) -> tuple[int, bool]:
        whole = statement.stems & fact_stems(listing.title) or len(fact_stems(statement.text)) <= 3
        return len(wanted & statement.stems), bool(whole)

    best = max(filter(on_topic, statements(listing)), key=merit, default=None)
    return best.text if best else None


def is_general(question: str, listing: Listing) -> bool:
    """Whether `question` names nothing but the goods themselves."""
    return not has_topic(question) and not fact_stems(question) - _VAGUE - statements(listing)[-1].stems


def has_topic(question: str) -> bool:
    """Whether `question` is one of those that buyers commonly ask: age, size, condition and the like."""
    return any(topic.search(question) for topic, _ in _TOPICS)


def names_a_fact(question: str) -> bool:
    """Whether `question` is about something that a listing could state."""
    return has_topic(question) or bool(fact_stems(question))


def summary(listing: Listing) -> str | None:
    """A statement that says more than the title does: by preference, one that names the goods or their condition."""
    *described, title = statements(listing)

    def merit(item: Statement) -> int:
        named, condition = item.stems & fact_stems(title.text), re.search(_CONDITION, item.text, re.I)
        sentence = re.search(r"\b(?:is|are|has|have)\b", item.text, re.I) and item.text[0].isupper()
        personal, listlike = item.stems & {"i", "my", "we", "our"}, item.text.count(",") > 4
        return 2 * bool(named) + 2 * bool(condition) + bool(sentence) - bool(personal) - 3 * listlike

    fuller = (
        item
        for item in described
        if item.quotable and len(fact_stems(item.text) - title.stems) >= 2 and not _ABOUT_THE_AD.search(item.text)
    )
    best = max(fuller, key=merit, default=None)
    return best.text if best else None
