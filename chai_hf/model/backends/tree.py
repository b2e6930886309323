"""What a backend implements, where users import it from."""

from chai_hf.model.proposer.backends.tree import Backend, Node

__all__ = ["Backend", "Node"]
