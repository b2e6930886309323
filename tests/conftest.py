import os
import tempfile

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
_CACHE = tempfile.TemporaryDirectory()
os.environ["CHAI_HF_CACHE"] = _CACHE.name

import pytest  # noqa: E402
from chat_server import serving  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402
from support import TINY_RECIPE, make_backbone  # noqa: E402
from transformers import pipeline  # noqa: E402

import chai_hf  # noqa: E402
from benchmarks.postgresql import INITDB, postgresql  # noqa: E402
from chai_hf.training.recipe import main as train  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones")
    return {kind: make_backbone(kind, folder / kind) for kind in ("llama", "gpt2")}


@pytest.fixture(scope="session")
def sellers(backbones, tmp_path_factory):
    """Folders of tiny sellers, each made by the whole recipe."""
    folders = {kind: str(tmp_path_factory.mktemp(kind)) for kind in backbones}
    for kind, folder in folders.items():
        train([*TINY_RECIPE, "--base_model", backbones[kind], "--output_dir", folder, "--eval_dataset", "sample"])
    return folders


@pytest.fixture(scope="session")
def seller(sellers):
    return pipeline("chai-negotiation", model=sellers["llama"])


@pytest.fixture(scope="session")
def shipped_seller():
    try:
        return chai_hf.ChaiNegotiationPipeline(chai_hf.ChaiCriticModel.from_pretrained(chai_hf.DEFAULT_MODEL))
    except OSError as error:
        if "base model" not in str(error):
            raise
        pytest.skip("the shipped seller's base model cannot be downloaded")


@pytest.fixture
def server():
    """A mock of a chat model's server."""
    with serving() as mock:
        yield mock


@pytest.fixture(scope="session")
def postgres():
    if not INITDB:
        pytest.skip("PostgreSQL is not installed")
    with postgresql() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where a service's log may be made, in each database."""
    return tmp_path / "my log?.db" if request.param == "sqlite" else request.getfixturevalue("postgres").new_address()
