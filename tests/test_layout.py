"""Imports point only upwards, and `dialogue/` needs no model."""

import ast

import pytest
from support import ROOT

ORDER = [
    "files",
    "plugins",
    "dialogue",
    "reading",
    "speaking",
    "data",
    "model",
    "pipeline",
    "training",
    "evaluation",
    "app",
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("room", ORDER[:-1])
def test_imports_point_upwards(room):
    paths = [*(ROOT / "chai_hf" / room).rglob("*.py"), *(ROOT / "chai_hf").glob(f"{room}.py")]
    names = [name.split(".") for path in paths for name in imports(path)]
    assert paths and {name[1] for name in names if name[0] == "chai_hf"} <= set(ORDER[: ORDER.index(room) + 1])
    assert room != "dialogue" or not {name[0] for name in names} & {"torch", "transformers"}
