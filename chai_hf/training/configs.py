"""YAML configs under command-line arguments."""

import argparse
from collections.abc import Sequence
from copy import copy
from dataclasses import fields, make_dataclass
from pathlib import Path
from typing import Any, get_type_hints

import yaml

from chai_hf.files import shipped
from chai_hf.training.critic.methods import SHARED, method_class


def shipped_configs() -> dict[str, Path]:
    """The configs that ship, by name."""
    return {path.stem: path for path in sorted((shipped("recipes") / "configs").glob("*.yaml"))}


def read_config(name: str, seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A file or a shipped config, over the config that its `extends` key names."""
    path = Path(name) if Path(name).is_file() else shipped_configs().get(name.removesuffix(".yaml"))
    if path is None:
        raise ValueError(f"config: {name} is neither a file nor one of {', '.join(shipped_configs())}")
    if path.resolve() in seen:
        raise ValueError(f"config: {path} extends itself; remove one `extends`")
    try:
        config = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise ValueError(f"config: {path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(config, dict):
        raise ValueError(f"config: {path} must hold `name: value` lines")
    parent = str(config.pop("extends", ""))
    if parent and (path.parent / parent).is_file():
        parent = str(path.parent / parent)
    return _over(read_config(parent, (*seen, path.resolve())) if parent else {}, config)


def _over(base: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A setting that is given by hand is no longer chosen from the log."""
    return base | {"choose": [name for name in base.get("choose") or () if name not in given]} | given


def parse_with_config(
    classes: Sequence[type], argv: Sequence[str], over: dict[str, Any] | None = None
) -> tuple[Any, ...]:
    """Instances of `classes`. With no `--config`, the sample gets `sample` and any other data gets `seller`.

    The method's own arguments are settings too, and are given to the last of `classes` as its `method_args`.
    `over` replaces values of the config.
    """
    from trl import TrlParser

    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    first.add_argument("--config")
    first.add_argument("--method")
    first.add_argument("--dataset", nargs="+", default=["sample"])
    try:
        named, _ = first.parse_known_args(argv)
    except argparse.ArgumentError as error:
        raise ValueError(str(error)) from None
    config = read_config(named.config or ("sample" if named.dataset == ["sample"] else "seller"))
    config = _over(config, over or {})
    classes = [*classes, _method_settings(named.method or str(config.get("method", "cql")), classes)]
    if unknown := sorted(map(str, config.keys() - {item.name for cls in classes for item in fields(cls)})):
        raise ValueError(f"config: {unknown[0]} is no setting; `chai-hf train --help` lists them")

    class Parser(TrlParser):
        def error(self, message: str) -> None:
            raise ValueError(f"{message}; `chai-hf train --help` lists the settings")

    parser = Parser(classes, prog="chai-hf train", allow_abbrev=False)
    parser.add_argument("--config", help=f"A YAML file, or one of: {', '.join(shipped_configs())}.")
    flags = {word.split("=")[0] for word in argv}
    given = {action.dest for action in parser._actions if flags & set(action.option_strings)}
    config["choose"] = [name for name in config.get("choose") or () if name not in given]
    # As text, a value goes through the same conversion as one on the command line.
    parser.set_defaults_with_config(
        **{name: str(value) if isinstance(value, int | float) else value for name, value in config.items()}
    )
    *parsed, own, _, leftover = parser.parse_args_into_dataclasses(
        list(argv), return_remaining_strings=True, look_for_args_file=False
    )
    if leftover:
        parser.error(f"{leftover[0]} is no setting")
    parsed[-1].method_args = vars(own) | (parsed[-1].method_args or {})
    return tuple(parsed)


def _method_settings(method: str, classes: Sequence[type]) -> type:
    """A dataclass of the method's arguments that `classes` do not hold already."""
    kind = method_class(method)
    own, types = [item for item in fields(kind) if item.name not in SHARED], get_type_hints(kind)
    taken = {"alpha", *(item.name for cls in classes for item in fields(cls))}
    if clash := sorted(taken & {item.name for item in own}):
        raise ValueError(f"method: --{clash[0]} is a setting already; give {kind.__name__}'s argument another name")
    return make_dataclass("MethodSettings", [(item.name, types[item.name], copy(item)) for item in own])
