"""Which numbers in a message are money, and which of them the writer puts forward.

Three steps: drop the numbers that measure something else, give each remaining amount a stance from the words around
it, and choose the last amount with the strongest stance. Patterns see a bounded window, so the time is linear.
"""

import math
import re
import sys
from dataclasses import dataclass, replace
from enum import IntEnum
from numbers import Real

from chai_hf.dialogue.numbers import CURRENCY_SIGNS, Number, find_numbers, lower, normalise

_WINDOW = 80
_TAIL = 40
"""How many characters are seen of a clause, and of the words that must touch a number."""
_PLAUSIBLE = (0.25, 2.0)
"""The shares of the list price between which a bare number is taken for money without further evidence."""
_SHORTHAND = (0.4, 1.1)
"""The shares of the list price between which "13" may stand for 1,300 or 13,000."""


@dataclass(frozen=True)
class Amount:
    """Money at `text[start:end]`, its currency included. A `relative` one ("$30 off") holds the resulting price."""

    start: int
    end: int
    value: float
    put_forward: bool
    relative: bool = False


class _Stance(IntEnum):
    """How firmly the writer stands behind an amount."""

    ASIDE = 0  # refused, quoted, or the price of something else
    RECALLED = 1  # "I was hoping for 100"
    DERIVED = 2  # "20 off"
    NAMED = 3  # "150"
    PROPOSED = 4  # "I can do 150"


def _any(patterns: str) -> str:
    """One group from alternatives that are parted by white space; within one, `_` stands for a space."""
    return "(?:" + "|".join(patterns.split()).replace("_", r"\s") + ")"


# Currencies.

_SIGN = f"[{CURRENCY_SIGNS}]"
_CODE = _any("usd eur gbp jpy cny rmb inr cad aud nzd chf sek nok dkk pln czk huf brl mxn zar sgd hkd krw aed kr rs")
_CURRENCY_WORD = _any("""
    (?:us_|canadian_)?doll?[ae]rs? bucks? euros? quid pounds?(?:_sterling)? yen yuan rupees? pesos? francs? kron[aeo]r?
    r[ou]+bles? rand zł zloty kč dirhams? bones clams smackers big_ones
""")
_CURRENCY_BEFORE = re.compile(rf"(?:(?:\b(?:us|ca?|au?|nz|hk|r))?{_SIGN}{{1,3}}|\b{_CODE}\.?) ?$")
_CURRENCY_AFTER = re.compile(rf"(?:[.,]-)?(?: ?{_SIGN}{{1,3}}(?!\d))?(?:[ -]?(?:{_CODE}|{_CURRENCY_WORD})\b|[元円원])?")
_CENTS = re.compile(r" cents?\b| ?¢")
_LOOSE = {"m": 1e6, "g": 1e3, "gs": 1e3, "large": 1e3}
_LOOSE_SCALE = re.compile(rf" ?({'|'.join(_LOOSE)})\b")
_HUNDREDS = re.compile(r"[ -](?:two|three|four|five|six|seven|eight|nine)\b")
_WEIGHT = re.compile(r"\b(?:weigh\w*|holds?|supports?|heavy|lift|carry|capacity)\b")

# Numbers that are no money.

_MONTH = _any("""
    jan(?:uary)? feb(?:ruary)? march apr(?:il)? june? july? aug(?:ust)? sept?(?:ember)? oct(?:ober)? nov(?:ember)?
    dec(?:ember)?
""")
_UNIT = _any(r"""
    sec(?:ond)?s? min(?:ute)?s? h(?:ou)?rs? days? nights? w(?:ee)?ks? months? mos y(?:ea)?rs? decades? times
    [ap]\.?m o'?_?clock mi miles? mileage kms? kilomet\w+ mp[gh] blocks? [cm]m m2? met(?:er|re)s? inch(?:es)? ft feet
    foot yards? sq\w* square sf acres? lbs? kgs? kilo(?:gram)?s? grams? oz ounces? tons? gallons? lit(?:er|re)s?
    [kmgt]b gigs? gigabytes? mp megapixels? [kmg]?hz mah watts? volts? amps? ohms? hp horsepower cc cyl\w* rpm psi btu
    degrees? percent speeds? gears? wheels? tires? doors? seat(?:er)?s? owners? bed(?:room)?s? bd?rm?s? bath(?:room)?s?
    rooms? stor(?:y|ies) floors? units? cars? spots? spaces? people persons? kids? child(?:ren)? adults? roommates?
    pets? dogs? cats? pieces? pcs packs? drawers? channels? stars? others? payments? installments?
    model series edition tv monitor screen display resolution
    video frame wide long tall deep of_(?:them|these|those|the|my|your|us) on_the_(?:clock|odometer|dash) credit
""")
_NOT_A_PLURAL = _any("""
    sounds seems works feels looks does says gets makes takes suits fits means leaves covers includes beats helps
    tops thanks cheers thats lets whats yours perhaps always anyways besides
""")
_ADJECTIVE = _any("more other extra full whole original actual low highway city spare matching new short different")
_UNIT_AFTER = re.compile(
    rf"\+?[ -]?(?:{_ADJECTIVE} )?{_UNIT}\b|(?:st|nd|rd|th|s|p|w|v|g|l|t|c|d|in|mo|ba|bd)\b| ?%| ?°| ?[x×](?![a-z])"
    rf"| by \d| out of \d| {_MONTH}\b| in the (?:morning|afternoon|evening)| (?:\w+ ){{1,2}}(?:st|street|ave|avenue)\b"
)
_PLURAL_AFTER = re.compile(rf" (?:{_ADJECTIVE} )?(?!{_NOT_A_PLURAL}\b)[a-z]{{3,20}}(?<![sui])s\b")
_RANGE = re.compile(r" ?(?:-|–|to|or|and) ?")
_LABEL = _any(rf"""
    iphone ipad galaxy pixel note playstation xbox windows model series version gen(?:eration)? size number no\. apt
    unit suite floor route highway hwy exit zip(?:_code)? code channel age aged room page chapter {_MONTH}
    (?:mileage|odometer|miles|size|score|number|height|width|length|weight)_(?:is|of|at|reads|says)(?:_\w{{4,6}})?
    (?:mileage|odometer)(?:_\w+)?
    (?:call|text|ring|phone|reach)(?:_me)?(?:_on|_at)? weighs measures
    (?:son|daughter|kid|child|boy|girl|he|she)(?:'s|_is|_turns)(?:_only|_just)? i'?m i_am
""")
_LABEL_BEFORE = re.compile(rf"(?:\b{_LABEL} |#|\d ?[x×] ?|\d by |\d')$")
_CODE_BEFORE = re.compile(r"\b(?!(?:do|for|pay|take|about|at|to|is|go|say|offer|you|u|of|ok|me|it|only)-?$)[a-z]+-?$")
_NAME_BEFORE = re.compile(r"\b(?:[Tt]he|[Tt]his|[Yy]our|[Mm]y|[Aa]n?) (?:[A-Z]\w+ ){1,2}$")
_NOT_A_QUANTITY = re.compile(
    r"""(?<![\d.,])(?:
        \d{1,2}:\d\d                                                # a time
      | \d{1,2}[/⁄]\d{1,2}(?:/\d{2,4})? | \d{4}-\d\d-\d\d | \d\d?[.-]\d\d?[.-]\d{4}     # a date or a fraction
      | (?:\+?\d{1,2}[ .-])?\(?\d{3}\)?[ .-]{0,2}\d{3}[ .-]?\d{4}   # a phone number
      | \d{3}-(?!\d\d[05]0)\d{4} | \+\d{1,3}(?:[ -]\d{2,6}){2,5} | 0\d{2,11}(?:[ -]\d{3,6}){0,3}
    )(?!\d) | (?:https?://|www\.)\S+ | (?<!\S)[^\s@]{1,40}@[a-z]\S+""",
    re.X,
)
_HOUR_BEFORE = re.compile(
    r"\b(?:come|there|meet|over|(?<!go )(?<!come )up|by|collect|free|home|work|you|tonight|tomorrow|\w{2,6}day)"
    r"(?: it)? (?:at|by|around|after|before|until|till|between) $"
)
_YEAR = re.compile(r"19[2-9]\d|20[0-3]\d")
_YEAR_BEFORE = re.compile(
    r"\b(?:an?|the|this|that|your|my|in|since|from|year|built|made|early|late|it'?s|is it|it is|year is) $"
)
_NOT_A_YEAR_AFTER = re.compile(r" ?(?:/|a month|per |monthly|cash|offer|price|budget|rent|range|deal|firm)")

# The words before an amount. The cue nearest to the amount gives its stance.

_CLAUSE_BREAK = re.compile(r"[!?;]|[.,](?!\d)|\s[-–—]\s|\b(?:but|so(?! much)|however|though|because|since(?! \d|$))\b")
_NOT = _any(r"""
    not never cannot no_way no_chance unable \w+n't (?:ca|wo|do|did|would|could|is|ai)nt refuse_to hardly
    no_sense forget if_you_think
""")
_BOUND = _any("""
    (?:more|higher|lower|less|better|further|farther)(?:_\\w+)?_th[ae][nt]
    above below over under past beyond exceed beneath
""")
_PAY = _any(r"""
    offer(?:ing)? pay(?:ing)? giv(?:e|ing) tak(?:e|ing) accept(?:ing)? do(?:ing)?(?!_(?:you|u|i|not)\b) go(?:ing)?
    consider afford spend(?:ing)? manage swing stretch settle agree sell(?:ing)? buy(?:ing)? bid counter part_with
    meet(?:_(?:you|me))?_at justify
""")
_PROPOSAL = _any(rf"""
    (?:accept|take|do|pay|match|meet|agree_to)_(?:your|the)(?:_(?:asking|full|list))?(?:_(?:offer|price)(?:_of)?)?
    ^_?sold_(?:for|at) willing_to middle_at half_?way_at meant? maybe not_even think_(?:about|of)
    propose suggest closer_to \d+_to (?:pick(?:_\w+)?_up|collect)(?:_\w+){{0,2}}_for
    {_PAY} (?:how|what)_?'?(?:a?bout|does|is|would) say make_it call_it budget limit max(?:imum)? min(?:imum)?
    lowest highest (?:best|most|least)_(?:i|we) (?:final|best|last|my)_price bottom_line (?:down|up|it|price)_to
    (?:yours|it|them|deal)_(?:for|at) (?:firm|deal|stick|stay|stand)\w*_(?:at|on|with|to) as_(?:low|high)_as
""")
_WISH = _any(r"""
    hop(?:e|ing) thinking looking wanted (?:was|were)_(?:asking|planning|going) budgeted listed_it started
    (?:original|initial)_(?:budget|offer|bid)
    (?:i|we)_(?:said|offered) (?:i|we)(?:'ve)?_(?:(?:have|got)_it_)?(?:listed|posted)
""")
_OWN = _any(r"""
    (?:i|we)(?:'m|'ve|'d|m|_am|_are)?_(?:only_|just_|really_|still_)?(?:have|got|need|want|like|asking)
    (?:price|rent)_is (?:my|our)_(?:asking|list)_price it(?:'s|_is)(?=_\W?$) ^_?asking
""")
_QUOTE = _any(r"""
    (?:you|u)(?:'re|'ve|_are|_were|_have)?_(?:\w+ly_|just_)?(?:ask(?:ing|ed)?|want(?:ed)?|said|offer(?:ed|ing)|had)(?:_it)?
    (?<!are_)(?<!would_)your(?:_\w+){0,2}?_(?:price|offer|ask|bid|ad)(?:_(?:is|of|was))? your(?=_?\W?$) listed posted
    (?:you|u)(?:'re|_are|_have)?_(?:selling|(?:want|looking|trying)_to_sell)(?:_it|_them)?
    advertised says (?:ad|listing|post)_said (?:asking|list|listing|original)_price(?:_(?:is|of|was))? priced
    instead_of rather_than
    (?:down|up|off|drop|budge|move)_from compared_to why(?!_not|_don)(?:_\w+){0,4}
    (?:know|see|understand|realize)_(?:it'?s|the)
    (?:more|higher|better|lower|cheaper|\d+)_than did_(?:you|u)_\w+
""")
_ELSEWHERE = _any(r"""
    paid payed spent saved invested owe retail\w* msrp rrp costs? worth valued? apprais\w+ originally normally usually
    (?:bought|purchased|got|had)_(?:it|this|them|these)(?:_\w+){0,2}_(?:for|at) bought purchased sold
    (?:goes|sells|rents|runs|(?:they|these|those|ones|others|usually|normally|which|that)_(?:\w+_)?(?:go|sell|run))
    (?<!'m_)(?<!am_)(?:going|selling)_for (?:it|they|this)_(?:was|were) blue_?book kbb
    (?:saw|seen|found|find|(?:can|could)_(?:get|buy))_(?:\w+_){0,3}(?:ones?|another|similar|same|online)(?:_\w+){0,3}
    (?:saw|seen|found)_(?:it|them|these|an?) (?:new|other|similar)_ones? on_sale
    new(?:_(?:for|at|is|it'?s))?(?:_about|_around)?(?=_?\W?$)
    amazon ebay walmart elsewhere (?:an)?other_(?:\w+_)?(?:offers?|buyers?|sellers?|listings?|places?)(?:_\w+){0,3}
    (?:someone|somebody|guy|he|she|they)_(?:\w+_){0,3}(?:offer|pay|giv|sell|ask|want|charg)\w*(?:_\w+){0,2}
    offered (?:have|got|had|received)_(?:an_)?offers?_(?:of|for|at) turned_down sav(?:e|es|ing) earn books?_(?:out|at)
    got_(?:the|this|my)_\w+_for (?:same|similar)_(?:\w+_){1,5}(?:for|at) original_\w+_price rated
    (?:i|we)_make(?!_(?:it|you|an)) (?:certificate|card|voucher|coupon|credit)_(?:for|of) (?:income|salary)_is
""")
_EXTRA = _any("deposit fees? down_?payment shipping postage delivery gas repairs? utilities tax(?:es)? parking")
_EXTRA_BEFORE = _any(rf"""
    (?<!with_)(?<!free_)(?<!including_)(?<!the_price_plus_){_EXTRA}_(?:is|of|are|to|(?:will|would)_be|runs?)
    (?:plus|extra|additional|another|add|charge|throw_in|deposit)(?=(?:_(?:an?|you|about))?_?\W?$)
""")
_CUE = re.compile(
    rf"\b(?:(?P<aside>{_QUOTE}|{_ELSEWHERE}|{_EXTRA_BEFORE})|(?P<recalled>{_WISH})|(?P<named>{_OWN})"
    rf"|(?P<proposed>{_PROPOSAL}))\b"
)
_PRICED = re.compile(rf"\b(?:{_PAY}|{_EXTRA_BEFORE}|paid|spent|costs?|worth|retails?|for)(?: about| over| me)? $")
_NEGATED = re.compile(rf"\b{_NOT}(?P<between>(?: [\w']+){{0,8}}) ?$")
_FRESH_START = re.compile(
    r"\b(?:how|what) ?about|\b(?:can|could|would|will) (?:you|u|we)\b| would$"
    r"|\b(?:and|if|then|unless|mind|maybe|let'?s|for you|^ even$)\b"
    r"|\w (?<!think )(?<!that )(?<!way )(?:i|we)(?:'ll|'d|ll| can| could| will| would)\b"
)
_FACT_QUESTION = re.compile(r" ?(?:(?:is|are|was|were) (?:it|they|that|this|the \w+)(?: an?)?|(?:does|has) it\b.*) $")
_NEGATIVE_QUESTION = re.compile(r"\bwhy (?:not|don'?t)\b|n'?t (?:you|u|we)\b|^ ?(?:would|is|does)n'?t |\bsuppose\b")
_ENDS_IN_BOUND = re.compile(rf"\b(?:no|nothing|{_NOT})\b.*\b{_BOUND}(?: (?:the|my|about))? $")
_TAKES_GOODS = re.compile(r"\b(?:i|we)(?:'ll| will)? (?:take|buy|have|got) $|\b(?:sell|give me) $")
_DIRECT = re.compile(
    rf"\b(?:{_PROPOSAL}|(?:i|we)(?:'ve)? (?:only )?(?:have|got))"
    r"(?: (?:you|u|ya|me|is|of|to|for|about|around|like|maybe|just|only|be|would|can|do|pay|at)){0,3}:? ?$"
)

# The words after an amount. They overrule those before it.

_PERIOD = r"(?: ?(?:/|a |per )(?:mo|month|week|night)\b| for (?:it|this|that)(?: \w+)?)?"
_IS = r"(?:'s| (?:is|was|are|seems?|sounds?|feels?|would be|will be|might be|may be))"
_SOFTENER = _any(r"""
    \w+ly just still way far much a bit little tad lot kind kinda of sort quite pretty very so also even like already
""")
_EXCESS = _any(r"""
    too? (?:high|low|steep|much|expensive|pricey)(?!_as)
    (?:more|less|higher|lower)_th[ae]n(?!_(?:fair|reasonable|generous|enough))
    out_of over above beyond
    below under outside ridiculous crazy insane absurd outrageous insulting an_insult a_joke a_lot a_stretch unfair
    impossible unreasonable unacceptable overpriced robbery a_lowball a_no pushing
""")
_REFUSED_AFTER = re.compile(
    rf"{_PERIOD}(?:(?: for (?:an?|the) \w+(?: \w+)?)?{_IS}(?: {_SOFTENER}){{0,4}} (?:{_EXCESS}|not(?! (?:a )?bad))\b"
    rf"|(?: {_SOFTENER}){{0,2}} (?:too (?:high|low|much)|(?:wo|does|is|would|ai)n'?t(?! bad)|(?:will|does|would) not)\b"
    r"|[?!]+ (?:no\b(?! (?:more|less|higher|lower))|nope|come on|seriously|are you (?:kidding|joking|serious|crazy)"
    rf"|(?:that|it){_IS}(?: {_SOFTENER}){{0,4}} {_EXCESS}"
    r"|you must be|you'?re (?:kidding|joking)|too (?:high|low|much)))"
)
_ASIDE_AFTER = re.compile(
    rf"{_PERIOD} (?:(?:as an? |in |for (?:the |your )?|security |\w+ (?=fee|deposit))?{_EXTRA}(?! included)"
    r"|(?:when |brand[ -])?new(?! \w{4})|retail|value|worth|extra|gift|gas card|elsewhere|online|to (?:fix|repair|hold)"
    r"|to replace|(?:on|at|from) (?:amazon|ebay|walmart|ikea)|(?:in|at) (?:the )?(?:stores?|shops?)|down(?! to)"
    r"|(?:that )?(?:you|u)(?:'re| are)? (?:ask|want|list)\w*|(?:asking|list) price|price tag|too (?:much|high)|apart"
    r"|your (?:\w+ )?(?:price|best|lowest|final)|the (?:best|lowest) (?:you|price)|include|negotiable|firm(?=\?))\b"
)
_PROPOSED_AFTER = re.compile(
    rf"{_PERIOD},?(?: (?:cash|firm|final|tops|max|total|flat|even|obo|then|take it|deal|ok|okay|works?|it is"
    r"|(?:would|will|could) (?:work|do)|sounds? (?:good|fair|great|fine|ok)|and (?:it'?s|i|i'?ll|we|you|they)"
    r"|(?:is|would be) (?:my|the (?:most|best|lowest|highest|least|max)|all|as (?:high|low|far)|what i|fine|fair|ok))"
    r")\b"
)
_CLAUSE_ENDS = re.compile(
    r"(?:ish)? ?(?:$|[^\w ]|(?:for|and|if|or|but|so|cash|then|today|now|right|tops|max|firm|final|please|instead"
    r"|sounds?|works?|is|would|with|each|total|even|flat|i|a month|per)\b)"
)
_SENTENCE_ENDS = re.compile(r" ?(?:$|[.?!])")
_FILLER = _any("ok okay fine alright yes yeah sure very good great deal maybe well hmm no so then about would is does")
_OPENING = re.compile(rf"(?:\W|\b{_FILLER}\b)*")
_ASKS_IF_ENOUGH = re.compile(r" ?(?:is|would) $")
_TAKEN_UP = re.compile(r" to me\b|\D{0,40}\b(?:can|could|would|will) (?:you|u) (?:take|do|accept|match) (?:that|it)\b")

# Prices that are relative to another.

_LOWER = _any("knock take taking shave cut drop lower reduce discount come go went came")
_DISCOUNT_AFTER = re.compile(r" (?:off(?! (?:of )?your hands)|less|cheaper|lower|discount|reduction|under|below)\b")
_DISCOUNT_BEFORE = re.compile(
    rf"\b(?:{_LOWER}(?: it| the price| the rent)? (?:off|down|by|down by)|(?:discount|reduction) of|minus"
    r"|(?:knock|shave|drop|lower|reduce|discount)(?: it| the price| the rent)?)"
    r"(?: (?:another|about|maybe|just|almost|an extra|like|a max(?:imum)? of|up to))? $"
)
_RAISE_AFTER = re.compile(r" (?:more|higher)\b")
_RAISE_BEFORE = re.compile(
    r"\b(?:(?:come|go|bump it) up(?: by)?|(?:raise|increase|up)(?: it| my \w+)? by)(?: another)? $"
)
_PERCENT = re.compile(r" ?(?:%|per ?cent\b)")
_OF_THE_PRICE = r" (?:of )?(?:(?:the|your|that) (?:\w+ )?(?:price|ask|asking|amount)|what you|asking|list|price)\b"
_SHARE_AFTER = re.compile(_OF_THE_PRICE)
_OF_THE_LIST = re.compile(r" (?:of |from |than )?(?:the |your |my )?(?:list|original|advertised|sticker|posted)")
_SHARES = {"half": 1 / 2, "1/2": 1 / 2, "a third": 1 / 3, "1/3": 1 / 3, "a quarter": 1 / 4, "1/4": 1 / 4}
_SHARES |= {"two thirds": 2 / 3, "2/3": 2 / 3, "three quarters": 3 / 4, "3/4": 3 / 4}
_SHARE = re.compile(rf"(?<![\w/])(?:{'|'.join(_SHARES)})(?![\w/])(?![ -]way)")
_SHARE_ENDS = re.compile(r"(?: of)?(?: that| it)?(?:$|[.,!?]| (?:for|if|and (?!half))\b)")
_MIDPOINT = re.compile(
    r"\b(?:split(?:ting)? (?:the diff(?:erence)?|it down the middle)"
    r"|(?:meet(?:ing)?|go) (?:(?:you|me|u|up) )?(?:somewhere )?(?:in the middle|half[ -]?way|in between))\b"
)
_REMARK = re.compile(
    r"\b(?:that'?s|it'?s|that is|it is|this is|already|did|gave|took|came|went|you are|you'?re)(?: \w+){0,3} $"
)
_TRAVEL = re.compile(
    r"\b(?:driv\w+|deliver\w*|pick\w*|miles?|town|city|live|located|location|gas|trip|travel\w*|station|mall|park\w*"
    r"|far|distance|drop|bring|place|house|exchange|hand)\b"
)


@dataclass(frozen=True)
class _Prices:
    """The prices that a message is read against."""

    listed: float
    last: float | None
    own: float | None

    def near(self, value: float, shares: tuple[float, float]) -> bool:
        known = [price for price in (self.last, self.own) if price is not None]
        return shares[0] * self.listed <= value <= shares[1] * self.listed or any(
            0.8 * price <= value <= 1.25 * price for price in known if price >= 0.1 * self.listed
        )

    def ask(self, after: str) -> float:
        """The price that a discount comes off. A writer whose own price is the higher one is the seller."""
        if self.last is None or _OF_THE_LIST.match(after):
            return self.listed
        return max(self.last, self.own or 0.0)

    def bid(self) -> float | None:
        """The price that a raise is added to."""
        return None if self.own is None else min(self.own, self.last or self.listed)

    def midpoint(self) -> float | None:
        if self.last is None or (self.own is None and self.last == self.listed):
            return None
        return (self.last + (self.own or self.listed)) / 2


@dataclass(frozen=True)
class _Mention:
    start: int
    end: int
    value: float
    stance: _Stance
    relative: bool = False


def read_price(
    text: str, list_price: float, last_price: float | None = None, *, own_price: float | None = None
) -> float | None:
    """The price that the writer of `text` puts forward, or `None`.

    `last_price` is the other side's latest price, and `own_price` the writer's previous one.

    >>> read_price("$200 is too much for me, but 160 would work", 200)
    160.0
    >>> read_price("Can you knock $30 off?", 200, 190)
    160.0
    """
    amounts = find_amounts(normalise(_checked_text(text)), list_price, last_price, own_price=own_price)
    return next((amount.value for amount in amounts if amount.put_forward), None)


def find_amounts(
    text: str, list_price: float, last_price: float | None = None, *, own_price: float | None = None
) -> list[Amount]:
    """Every amount of money in normalised `text`, in order. Those that are put forward all have the same value."""
    prices = _Prices(
        _checked_price("list_price", list_price),
        _optional_price("last_price", last_price),
        _optional_price("own_price", own_price),
    )
    lowered = lower(_checked_text(text))
    found = [*_phrases(lowered, prices), *_figures(text, prices)]
    mentions: list[_Mention] = []
    for mention in sorted(found, key=lambda mention: (mention.start, -mention.end)):
        if not mentions or mention.start >= mentions[-1].end:
            mentions.append(replace(mention, value=round(mention.value, 2)))
    chosen = _choose(mentions, prices)
    return [Amount(m.start, m.end, m.value, m.value == chosen, m.relative) for m in mentions]


def _checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise ValueError(f"text must be a string, not {type(text).__name__}")
    return text


def _checked_price(name: str, price: object) -> float:
    if isinstance(price, bool) or not isinstance(price, Real) or price <= 0 or not price < sys.float_info.max:
        raise ValueError(f"{name} must be a positive number, not {price!r}")
    return float(price)


def _optional_price(name: str, price: object) -> float | None:
    return None if price is None or price == 0 else _checked_price(name, price)


def _choose(mentions: list[_Mention], prices: _Prices) -> float | None:
    """The last of the firmest amounts; one of a likely size goes before any of an unlikely size."""

    def rank(mention: _Mention) -> tuple[bool, int, bool, int]:
        is_news = mention.value not in (prices.listed, prices.last)
        return prices.near(mention.value, _PLAUSIBLE), mention.stance, is_news, mention.start

    standing = [mention for mention in mentions if mention.stance > _Stance.ASIDE and 0 < mention.value < math.inf]
    return max(standing, key=rank).value if standing else None


def _around(text: str, start: int, end: int) -> tuple[str, str]:
    """The clause up to `start`, and what follows `end`."""
    before = _CLAUSE_BREAK.split(text[max(0, start - _WINDOW) : start])[-1]
    return before, text[end : end + _WINDOW]


def _stance(before: str, after: str, default: _Stance = _Stance.NAMED) -> _Stance:
    """The stance that the words around an amount show, or `default` where they show none."""
    if _ASKS_IF_ENOUGH.match(before) and after.startswith(" too low"):
        return _Stance.PROPOSED
    if _REFUSED_AFTER.match(after) or _ASIDE_AFTER.match(after):
        return _Stance.ASIDE
    if _ENDS_IN_BOUND.search(before):
        return _Stance.PROPOSED
    if _is_negated(before):
        return _Stance.ASIDE
    cues = [_Stance[str(cue.lastgroup).upper()] for cue in _CUE.finditer(before)]
    if cues and cues[-1] == _Stance.ASIDE:
        return _Stance.RECALLED if _TAKEN_UP.match(after) else _Stance.ASIDE
    if _PROPOSED_AFTER.match(after) or (_OPENING.fullmatch(before) and _SENTENCE_ENDS.match(after)):
        return _Stance.PROPOSED
    return cues[-1] if cues else default


def _is_negated(before: str) -> bool:
    """Whether a negation reaches the amount: "I can't do 150", but not "if you can't deliver I can do 150"."""
    negation = _NEGATED.search(before)
    return bool(negation and not _FRESH_START.search(negation["between"]) and not _NEGATIVE_QUESTION.search(before))


def _figures(text: str, prices: _Prices) -> list[_Mention]:
    """The amounts that are written with a number."""
    lowered = lower(text)
    masked = {i for match in _NOT_A_QUANTITY.finditer(lowered) for i in range(*match.span())}
    mentions = []
    measure: Number | None = None
    # Backwards, so that the unit in "5 to 10 minutes" reaches both numbers.
    for number in reversed(find_numbers(text)):
        number = _reread(lowered, number, prices)
        start, end = _with_currency(lowered, number)
        marked = (start, end) != (number.start, number.end)
        if percent := _PERCENT.match(lowered, number.end):
            mention = _share(lowered, number.start, percent.end(), number.value / 100, prices)
        elif marked:
            mention = _figure(lowered, number, start, end, prices)
        elif number.start in masked or _is_measure(text, number, prices) or _opens_range(lowered, number, measure):
            measure, mention = number, None
        else:
            mention = _figure(lowered, number, start, end, prices)
        if mention:
            mentions.append(mention)
    return mentions


def _reread(text: str, number: Number, prices: _Prices) -> Number:
    """Settle what only the list price can: the 200 in "iPhone 7 200", millions in "1.3m", 12,500 in "twelve five"."""
    if (scale := _LOOSE_SCALE.match(text, number.end)) and prices.near(number.value * _LOOSE[scale[1]], _PLAUSIBLE):
        return replace(number, end=scale.end(), value=number.value * _LOOSE[scale[1]])
    hundreds = _HUNDREDS.match(text, number.end) if number.spelled else None
    if hundreds and prices.near(number.value * 1000, _SHORTHAND):
        value = number.value * 1000 + 100 * find_numbers(hundreds.group())[0].value
        return replace(number, end=hundreds.end(), value=value)
    parts = re.fullmatch(r"\d{1,3} (\d{3})", text[number.start : number.end])
    if parts and number.value > 5 * prices.listed and prices.near(float(parts[1]), _PLAUSIBLE):
        return replace(number, start=number.end - 3, value=float(parts[1]))
    return number


def _with_currency(text: str, number: Number) -> tuple[int, int]:
    before = _CURRENCY_BEFORE.search(text, max(0, number.start - 8), number.start)
    if before and before.group().endswith(" ") and text[max(0, before.start() - 1)].isdigit():
        before = None  # the sign in "150$ 2 days" belongs to the first number
    after = _CENTS.match(text, number.end) or _CURRENCY_AFTER.match(text, number.end)
    if after and "pound" in after.group() and _WEIGHT.search(" ".join(_around(text, number.start, number.end))):
        after = None
    return before.start() if before else number.start, after.end() if after else number.end


def _opens_range(text: str, number: Number, measure: Number | None) -> bool:
    if measure is None or not number.value < measure.value <= 5 * number.value:
        return False
    return _RANGE.fullmatch(text, number.end, measure.start) is not None


def _is_measure(text: str, number: Number, prices: _Prices) -> bool:
    """Whether a number without a currency is a size, count, time, year or name."""
    cased = text[max(0, number.start - _TAIL) : number.start]
    before, after = lower(cased), lower(text[number.end : number.end + _WINDOW])
    if _UNIT_AFTER.match(after) or after.startswith(" pound") or _CODE_BEFORE.search(before):
        return True
    if after.startswith(("'", '"')) and not before.endswith(after[0]):  # feet or inches, unless in quotes
        return True
    if _PLURAL_AFTER.match(after) and not (_DIRECT.search(before) and prices.near(number.value, _SHORTHAND)):
        return True
    if number.value <= 10 and not prices.near(number.value, _PLAUSIBLE) and _TAKES_GOODS.search(before):
        return True
    if _LABEL_BEFORE.search(before) or _NAME_BEFORE.search(cased):
        return True
    if number.value <= 12 and _HOUR_BEFORE.search(before):
        return True
    if _YEAR.fullmatch(text, number.start, number.end) and not _NOT_A_YEAR_AFTER.match(after):
        is_round = number.value % 25 == 0 and prices.near(number.value, _PLAUSIBLE)
        return bool(_YEAR_BEFORE.search(before)) or not (is_round or _is_named_as_price(before, after))
    return False


def _is_named_as_price(before: str, after: str) -> bool:
    """Whether the wording alone shows that a bare number is a price: "would you take 20?", or "20" and no more."""
    if _CLAUSE_ENDS.match(after) and (_DIRECT.search(before) or _ENDS_IN_BOUND.search(before)):
        return True
    stands_alone = not re.search(r"\w", after)
    return bool(_OPENING.fullmatch(before) and (stands_alone or _PROPOSED_AFTER.match(after)))


def _figure(text: str, number: Number, start: int, end: int, prices: _Prices) -> _Mention | None:
    """The amount at `text[start:end]`, if its currency, its size or its wording shows `number` to be one."""
    before, after = _around(text, start, end)
    marked = (start, end) != (number.start, number.end)
    value = number.value / 100 if _CENTS.match(text, number.end) else number.value
    if change := _change(text, start, end, value, prices):
        return change if marked or value >= 0.005 * prices.listed else None

    explicit = _is_named_as_price(text[max(0, start - _TAIL) : start], after)
    is_refused = _REFUSED_AFTER.match(after) is not None
    may_be_short = not marked or re.search(r"\.\d$", text[number.start : number.end])
    if (may_be_short and (explicit or is_refused)) or (number.spelled and value > 100):
        value = _in_full(number, prices)

    if prices.near(value, _PLAUSIBLE):
        is_count = value <= 12 and value % 1 == 0 and not _CLAUSE_ENDS.match(after)
        if not marked and not explicit and (is_count or (number.spelled and value < 10)):
            return None
    elif not explicit:
        is_priced = is_refused or _ASIDE_AFTER.match(after) or (_PRICED.search(before) and _CLAUSE_ENDS.match(after))
        if not marked and not (is_priced and value > 12):
            return None

    # The other side's own price, a trifle or the subject of a question is only put forward by words that say so.
    needs_cue = value == (prices.last or prices.listed) or value < 0.1 * prices.listed or _FACT_QUESTION.match(before)
    stance = _stance(before, after, _Stance.ASIDE if needs_cue and not _OPENING.fullmatch(before) else _Stance.NAMED)
    return _Mention(start, end, value, stance)


def _in_full(number: Number, prices: _Prices) -> float:
    """Spell out shorthand: "13" for a car of 14,500, or "twelve fifty" for a lamp of 15."""
    if prices.near(number.value, _PLAUSIBLE) or number.value == 1:
        return number.value
    scales = [scale for scale in (1e6, 1e3) if prices.listed >= scale and number.value < 1000]
    if prices.listed >= 1000 and number.value < 100 and number.value % 10:  # nobody says "fifty hundred"
        scales.append(100)
    if number.spelled and number.value % 100 and number.value > 100:
        scales.append(0.01)
    return next((number.value * s for s in scales if prices.near(number.value * s, _SHORTHAND)), number.value)


def _change(text: str, start: int, end: int, value: float, prices: _Prices) -> _Mention | None:
    """The price that "$30 off" or "go up by 10" leads to; where it leads to none, the amount itself as an aside."""
    if span := _phrase(text, start, end, _DISCOUNT_BEFORE, _DISCOUNT_AFTER):
        ask = prices.ask(text[span[1] : span[1] + _WINDOW])
        price = ask - value
        if span[1] == end and value > 0.6 * ask:
            return None  # "I can come down 180" has lost its "to"
    elif span := _phrase(text, start, end, _RAISE_BEFORE, _RAISE_AFTER):
        bid = prices.bid()
        price = bid + value if bid and _CLAUSE_ENDS.match(text, span[1]) else 0.0
    else:
        return None
    return _derived(text, *span, price) or _Mention(start, end, value, _Stance.ASIDE)


def _phrase(text: str, start: int, end: int, before: re.Pattern[str], after: re.Pattern[str]) -> tuple[int, int] | None:
    """The span of an amount with the words after it, or else before it, if either pattern fits."""
    if match := after.match(text, end):
        return start, match.end()
    if match := before.search(text, max(0, start - _TAIL), start):
        return match.start(), end
    return None


def _derived(text: str, start: int, end: int, price: float) -> _Mention | None:
    if not 0.01 <= price < math.inf:
        return None
    before, after = _around(text, start, end)
    is_aside = _REMARK.search(before) or _stance(before, after) == _Stance.ASIDE
    return _Mention(start, end, price, _Stance.ASIDE if is_aside else _Stance.DERIVED, relative=True)


def _share(text: str, start: int, end: int, share: float, prices: _Prices) -> _Mention | None:
    """The price that "20% off", "half of what you ask" or "would you take half?" leads to."""
    if span := _phrase(text, start, end, _DISCOUNT_BEFORE, _DISCOUNT_AFTER):
        return _derived(text, *span, prices.ask(text[span[1] : span[1] + _WINDOW]) * (1 - share))
    after = text[end : end + _WINDOW]
    if of_price := _SHARE_AFTER.match(after):
        whole_phrase = not of_price.group().endswith("you")
        return _derived(text, start, end + of_price.end() * whole_phrase, prices.ask(after) * share)
    if _SHARE_ENDS.match(after) and share != 1 and _is_named_as_price(text[max(0, start - _WINDOW) : start], after[:1]):
        return _derived(text, start, end, prices.ask(after) * share)
    return None


def _phrases(text: str, prices: _Prices) -> list[_Mention]:
    """The prices that are given in a phrase: "half", "split the difference"."""
    found = [_share(text, *match.span(), _SHARES[match.group()], prices) for match in _SHARE.finditer(text)]
    for match in _MIDPOINT.finditer(text):
        nearby = text[max(0, match.start() - _WINDOW) : match.end() + _WINDOW]
        is_travel = not match.group().startswith("split") and _TRAVEL.search(nearby) and "price" not in nearby
        if not is_travel and (midpoint := prices.midpoint()):
            found.append(_derived(text, *match.span(), midpoint))
    return [mention for mention in found if mention]
