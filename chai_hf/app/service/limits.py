"""How much work the service takes on, and how long it keeps an item for a buyer."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Limits:
    """The flags of `chai-hf serve` that bound its memory and its callers' wait.

    Args:
        batch_size: Requests answered at once.
        max_queue: Requests that may wait; one more gets 503.
        max_body_kb: The largest request; a larger one gets 413.
        max_samples: The most `num_utterances` or `num_prices` that a request may ask for.
    """

    batch_size: int = 16
    max_queue: int = 128
    max_body_kb: int = 1024
    max_samples: int = 20

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value < 1:
                raise ValueError(f"--{name}: must be 1 or more, not {value}")


@dataclass(frozen=True)
class Reserve:
    """Keeps each `listing.id` to one buyer.

    Args:
        hold_hours: How long an agreement keeps the item after the last reply in its dialogue.
        bid_minutes: How long a firm bid counts as the `best_bid` in other dialogues.
    """

    hold_hours: float = 24.0
    bid_minutes: float = 60.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 < value <= 1e6:
                raise ValueError(f"--{name}: must be above 0 and at most 1,000,000, not {value:g}")


def check_settings(logged: bool, reserve: Reserve | None, explore: float) -> None:
    """Refuse settings that cannot work."""
    if reserve and not logged:
        raise ValueError("--reserve: the log is what knows who has an item; add --log")
    if not 0 <= explore <= 1:
        raise ValueError(f"--explore: must be a share of the dialogues from 0 to 1, not {explore:g}")
