"""Imports point only upwards, and `dialogue/` needs no model."""

import ast
import pkgutil

import pytest
from support import ROOT

import chai_hf

ORDER = [
    "files",
    "plugins",
    "dialogue",
    "reading",
    "speaking",
    "chat",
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


def test_editors_see_every_export():
    typed = {name.rpartition(".")[2] for name in imports(ROOT / "chai_hf/__init__.py") if name.startswith("chai_hf.")}
    assert typed == set(chai_hf.__all__)


@pytest.mark.parametrize(
    "name",
    [
        "app.demo:build_demo",
        "app.service:build_service",
        "data.load:read_dialogues",
        "data.service_log:ServiceLog",
        "data.transitions:Transition",
        "dialogue.state:Act",
        "evaluation.metric:PATH",
        "model.backends.tree:Backend",
        "model.critic:ChaiCriticOutput",
        "reading.transcript:read_states",
        "speaking.meaning:Case",
        "speaking.meaning:Guard",
    ],
)
def test_released_paths_stay(name):
    assert pkgutil.resolve_name(f"chai_hf.{name}")
