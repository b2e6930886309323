"""The state of a sale: its stage, its prices and its terms. `replay.py` derives it from the readings of the turns."""

from dataclasses import dataclass, replace
from enum import Enum, IntEnum

from chai_hf.dialogue.fees import Fees
from chai_hf.dialogue.keys import EXTRAS
from chai_hf.dialogue.reading import ALERTS, Reading
from chai_hf.dialogue.schema import BUYER, Listing

PRICE = "$P"
"""Stands in masked text for the price that the writer puts forward."""
OTHER_AMOUNT = "$N"
"""Stands in masked text for any other amount of money."""
TOTAL = "$T"
"""Stands in a reply for its price with the fees added."""
SLIP = 1.5
"""A price above this many times the list price is taken for a slip of the finger."""


class Act(IntEnum):
    """What a turn does. The first three are messages: with no price, with the writer's own, or with the other's.

    Stored critics and proposals hold these numbers, so they never change.
    """

    SAY = 0
    ASK = 1
    AGREE = 2
    OFFER = 3
    ACCEPT = 4
    REJECT = 5
    QUIT = 6

    @property
    def type(self) -> str:
        """The turn's `type` in the public shape."""
        return "message" if self <= Act.AGREE else self.name.lower()


class Stage(Enum):
    """How far a sale has come. `moves.py` has the seller's moves in each stage."""

    ASKING = "asking"
    """Neither side has named a price."""
    HAGGLING = "haggling"
    CONFIRMING = "confirming"
    """The buyer has taken the ask, or may have. The seller confirms a clear yes, and asks about any other."""
    AGREED = "agreed"
    """Both sides have said yes. The deal stands until the buyer backs out, declines or names a lower price."""
    SOLD = "sold"
    """A formal offer was accepted. Nothing that is written afterwards changes the price."""
    CLOSED = "closed"
    """A side has left. After a goodbye in words the buyer may come back, and after a formal move not."""


@dataclass(frozen=True)
class ReadTurn:
    """A turn in its place.

    Args:
        price: The item's own price, net of fees.
        text: What was read of `content`. `masked` is that with placeholders for its money.
        terms: The buyer's conditions that are not allowed.
        inclusive: The writer's amount included the fees.
        declines: It is a formal `decline`.
    """

    role: str
    act: Act
    price: float | None
    text: str
    masked: str
    reading: Reading = Reading()
    terms: frozenset[str] = frozenset()
    content: str = ""
    by_owner: bool = False
    inclusive: bool = False
    declines: bool = False


@dataclass(frozen=True)
class State:
    """Where a sale stands. Prices are in the listing's currency, and net of fees."""

    listing: Listing
    ask: float
    """The seller's latest price; at first the list price."""
    turns: tuple[ReadTurn, ...] = ()
    stage: Stage = Stage.ASKING
    bid: float | None = None
    """The buyer's standing price."""
    previous_ask: float | None = None
    previous_bid: float | None = None
    first_bid: float | None = None
    best_bid: float | None = None
    """The best that this buyer has bid. Another buyer's is in the listing."""
    countered_bid: float | None = None
    """The best bid when the seller last named a price."""
    fresh_bid: bool = False
    """The buyer has named a price since the seller last spoke."""
    firm: bool = True
    """The standing bid and offer may be taken: they are clear, and come with no condition that is not allowed."""
    may_concede: bool = False
    """Since the seller last spoke, the buyer has made a new or better bid, or opened by asking for a discount."""
    buyer_offer: float | None = None
    """The buyer's pending formal offer. It lapses if declined or withdrawn, or if either side names another price."""
    seller_offer: float | None = None
    agreed: float | None = None
    """A price that the seller named and the buyer met, or the reverse. The seller stays at it."""
    owner_price: float | None = None
    """The latest price below the list price that the owner has named."""
    deal_price: float | None = None
    terms: frozenset[str] = frozenset()
    """Conditions still open. An extra is settled by any answer, and the others by a price or by the owner."""
    granted: frozenset[str] = frozenset()
    """Conditions that an earlier turn of the seller's has promised."""
    wanted: frozenset[str] = frozenset()
    """The allowed extras that the buyer has asked for."""
    fees: Fees = ()
    """The listing's fees, as the owner's turns have left them."""
    suspect: bool = False
    """The buyer has tried a fraud, and the owner has not answered since."""
    gone: bool = False
    seller_turns: int = 0
    stalls: int = 0
    """Bids in a row that were no better than the best before them."""

    @property
    def asking(self) -> float:
        """The ask, or the list price if that is lower now."""
        return min(self.ask, self.listing.price)

    @property
    def floor(self) -> float:
        """The least that the seller may ask or take: the owner's own price, or else the floor and a rival's bid."""
        if self.owner_price is not None:
            return self.owner_price
        rival = 0.0 if self.stage == Stage.AGREED else min(self.listing.best_bid, self.listing.price)
        return max(self.listing.floor, rival)

    @property
    def allowed(self) -> frozenset[str]:
        """The conditions that may be promised."""
        return self.listing.allowed | self.granted

    @property
    def charges(self) -> dict[str, float]:
        """The fee of each extra that the buyer wants and must pay for."""
        return {kind: fee for kind, fee in self.fees if fee and kind in self.wanted}

    def total(self, price: float) -> float:
        """What the buyer would pay at this price."""
        return round(price + sum(self.charges.values()), 3)

    @property
    def unanswered(self) -> tuple[ReadTurn, ...]:
        """The buyer's turns since the seller last spoke."""
        start = len(self.turns)
        while start and self.turns[start - 1].role == BUYER:
            start -= 1
        return self.turns[start:]

    @property
    def obstacle(self) -> str | None:
        """Why the seller may not haggle now: one of `ALERTS`, `gone`, `left`, `reserved` or `terms`."""
        alerts = {turn.reading.alert for turn in self.unanswered} | {"scam" if self.suspect else None}
        unsold = self.stage != Stage.SOLD
        others = {
            "gone": self.gone and unsold,
            "left": self.stage == Stage.CLOSED,
            "reserved": self.listing.reserved and unsold,
            "terms": any(turn.terms - EXTRAS.keys() for turn in self.unanswered),
        }
        return next((name for name in (*ALERTS, *others) if name in alerts or others.get(name)), None)

    @property
    def in_doubt(self) -> bool:
        """The buyer may have taken the ask, but not clearly or not outright."""
        return self.stage == Stage.CONFIRMING and not (self.firm and (self.bid or 0) >= self.asking)

    @property
    def is_agreed(self) -> bool:
        """Both sides stand by one price that the floor allows, with nothing in the way."""
        clear = self.stage == Stage.AGREED or (self.stage == Stage.CONFIRMING and not (self.in_doubt or self.obstacle))
        blocked = self.suspect or self.gone or self.listing.reserved
        return clear and not blocked and self.agreed is not None and self.agreed >= self.floor

    @property
    def is_dealt(self) -> bool:
        """The deal stands, or the item is sold."""
        return self.is_agreed or self.stage == Stage.SOLD

    @property
    def ended(self) -> bool:
        """A formal move has ended the haggling for good."""
        return self.stage == Stage.SOLD or (self.stage == Stage.CLOSED and self.turns[-1].act > Act.ACCEPT)

    def asks(self, *kinds: str) -> bool:
        """Whether the buyer has asked a question of one of these kinds since the seller last spoke."""
        return any(turn.reading.asks(*kinds) for turn in self.unanswered)

    def remarks(self, *kinds: str) -> bool:
        """Whether the buyer has made a remark of one of these kinds since the seller last spoke."""
        return any(kind in turn.reading.remarks for turn in self.unanswered for kind in kinds)

    def public(self) -> "State":
        """The state as a proposer and the critic's training see it: with none of the listing's private fields."""
        return replace(self, listing=self.listing.public())
