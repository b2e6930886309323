"""Methods of offline Q-learning. Each file here, but `base.py`, is the method of its name."""

import importlib
import inspect
import pkgutil
from dataclasses import fields
from typing import Any

from chai_hf.plugins import load_object
from chai_hf.training.critic.methods.base import Method

METHODS = tuple(module.name for module in pkgutil.iter_modules(__path__) if module.name != "base")
SHARED = ("cql_alpha", "brac_kl_weight")
"""Methods' arguments that are also fields of `ChaiTrainingArguments`, and take their values from there."""


def method_class(name: str) -> type[Method]:
    """One of `METHODS`, or a user's own as `file.py:Class` or `module:Class`."""
    if name in METHODS:
        members = vars(importlib.import_module(f"{__name__}.{name}"))
        return next(member for key, member in members.items() if key.lower() == name)
    if ":" not in name:
        raise ValueError(f"method: must be one of {', '.join(METHODS)}, or your own as file.py:Class, not {name!r}")
    found = load_object(name, "method", METHODS)
    if not (isinstance(found, type) and issubclass(found, Method)) or inspect.isabstract(found):
        raise ValueError(f"method: {name} must be a subclass of chai_hf.Method, and define loss")
    return found


def get_method(name: str, args: Any) -> Method:
    """The method with its arguments, from `ChaiTrainingArguments`."""
    kind, given = method_class(name), args.method_args or {}
    own = [item.name for item in fields(kind)]
    if unknown := sorted(given.keys() - own):
        raise ValueError(f"method_args: {name} has no argument {unknown[0]}; it has {', '.join(own) or 'none'}")
    return kind(**({key: getattr(args, key) for key in SHARED if key in own} | given))
