"""`read_price`: the price in one message, with no dialogue around it."""

import sys
from numbers import Real

from chai_hf.dialogue.reading import Context
from chai_hf.dialogue.schema import BUYER, SELLER, Listing, Turn
from chai_hf.reading.transcript import get_reader


def read_price(
    text: str, list_price: float, last_price: float | None = None, *, own_price: float | None = None
) -> float | None:
    """The price that the writer of `text` puts forward, in whatever currency, or `None`.

    `last_price` is the other side's latest price, and `own_price` the writer's previous one.

    >>> read_price("$200 is too much for me, but 160 would work", 200)
    160.0
    >>> read_price("Can you knock $30 off?", 200, 190)
    160.0
    """
    if not isinstance(text, str):
        raise ValueError(f"text must be a string, not {type(text).__name__}")
    listed = _checked("list_price", list_price)
    last, own = (
        None if price is None or price == 0 else _checked(name, price)
        for name, price in (("last_price", last_price), ("own_price", own_price))
    )
    selling = last is not None and own is not None and own > last
    reading = get_reader()(Turn(SELLER if selling else BUYER, content=text), Context(Listing("", listed)))
    for amount in reversed(reading.amounts):
        ask, bid = max(last or listed, own or 0.0), last if selling else own
        if amount.purpose == "middle" and own is None and last not in (None, listed):
            ask, bid = listed, last  # a writer with no price yet, facing a bid, is the seller
        if price := amount.price(ask, bid if last or amount.purpose == "more" else None):
            return price
    return None


def _checked(name: str, price: object) -> float:
    if isinstance(price, bool) or not isinstance(price, Real) or price <= 0 or not price < sys.float_info.max:
        raise ValueError(f"{name} must be a positive number, not {price!r}")
    return float(price)
