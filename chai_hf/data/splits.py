"""The choice of one split among those that a source has."""

from collections.abc import Collection

SPLITS = ("train", "validation", "dev", "test")


def choose_split(available: Collection[str], split: str | None) -> str:
    """`split` if the source has it. By default, the only split or else `train`."""
    if split is None and len(available) == 1:
        return next(iter(available))
    if (split or "train") not in available:
        raise ValueError(f"no split {split or 'train'!r}; the source has {', '.join(map(repr, available))}")
    return split or "train"
