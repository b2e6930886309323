"""How much work the service takes on."""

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
