"""The guard on meaning, where users import it from."""

from chai_hf.speaking.guard.meaning import DEFAULT_GUARD, Case, Guard

__all__ = ["DEFAULT_GUARD", "Case", "Guard"]
