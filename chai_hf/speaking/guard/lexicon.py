"""The words that a seller may use without the listing's backing.

Any other word must come from the listing. That is what keeps invented facts and promises out of a reply, whatever the
proposer's weights are, so a word that describes goods or services does not belong here.
"""

import re

from chai_hf.reading.text import words

FUNCTION_WORDS = frozenset(
    """a about actually again all almost already also am an and any anything are aren't around as at be because been
    being both but by can can't cannot could couldn't did didn't do does doesn't doing don't either else even ever for
    from get getting go going got had has have haven't having here how however i i'd i'll i'm i've if in into is isn't
    it it'll it's its just let let's like many may maybe me might more most much my no not now of oh on one only or our
    out over perhaps quite rather really see should since so some something still such than that that'll that's the
    their them then there there's these they they're this those though to too up us very want was wasn't we we'll we're
    well were what what's when where which while who why will with won't would wouldn't yes yet you you'd you'll you're
    you've your""".split()  # noqa: SIM905
)

HAGGLING_WORDS = FUNCTION_WORDS | frozenset(
    """able accept ad afraid afternoon agree amount answer appreciate arrange ask asking available best bit budget buy
    buying cash chat close closer come compromise consider considering counter currently day depends discount discuss
    down evening fair far feel find firm flexible further give glad good great happy hear hello help hey hi higher hmm
    hold hope hoping instead interest interested item kind know list listed listing little look looking low lower make
    meet mention middle mind month morning move need negotiable negotiate number offer offering open part pay pick
    pickup please point possible price purchase purchasing question questions reaching ready reasonable rent renting
    right room sale say says sell selling settle short slightly sorry sound start stay steep stick suit suits take talk
    tell thank thanks think thinking time today try understand unfortunately wanted way welcome willing work worth
    """.split()  # noqa: SIM905
)

CLOSING_WORDS = frozenset(
    """acceptable agreed alright awesome business call deal done enjoy excellent fine forward nice ok okay perfect
    pleasure sold soon sounds sure wonderful works yours""".split()  # noqa: SIM905
)
"""Allowed only in a reply that agrees to a price, or follows an agreement."""


def fact_stems(text: str) -> set[str]:
    """The words that say something about the goods, less their commonest endings."""
    return {
        re.sub(r"(?<=\w{3})(?:'s|ing|ed|es|(?<!s)s|e)$", "", word)
        for word in words(text)
        if word not in HAGGLING_WORDS and word not in CLOSING_WORDS
    }
