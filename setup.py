import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
SHIPPED = {"chai_hf.recipes": "recipes", "chai_hf.model_cards": "model_cards"}
DEMO = ["gradio>=6.34,<7"]
SERVE = [
    "fastapi>=0.168.4,<1",
    "prometheus-client>=0.27,<1",
    "psycopg[binary]>=3.3,<4",
    "uvicorn>=0.58,<1",
]

setup(
    name="chai-hf",
    version=re.findall(r'__version__ = "(.+)"', (ROOT / "chai_hf/__init__.py").read_text(encoding="utf-8"))[0],
    description="A seller that haggles for its owner, learned offline from past chats: CHAI for Hugging Face.",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=[
        *find_packages(include=["chai_hf*"]),
        *SHIPPED,
        *(
            "chai_hf.seller",
            "chai_hf.default_guard",
            "chai_hf.default_reader",
            "chai_hf.recipes.critic",
            "chai_hf.recipes.guard",
            "chai_hf.recipes.reader",
            "chai_hf.recipes.reader.corpus",
            "chai_hf.recipes.proposer",
            "chai_hf.recipes.configs",
            "chai_hf.recipes.accelerate",
        ),
    ],
    package_dir=SHIPPED,
    package_data={
        "": ["py.typed", "*.c", "*.h", "*.jinja", "*.json", "*.jsonl", "*.tsv", "*.md", "*.safetensors", "*.yaml"]
    },
    install_requires=[
        "accelerate>=1.16,<2",
        "babel>=2.19,<2.20",  # minor units, and so prices, change between its releases
        "chardet>=7.8,<8",
        "cn2an>=0.5.24,<0.6",
        "datasets>=5.2,<6",
        "evaluate>=0.4.6,<0.5",
        "filelock>=4.7,<5",
        "ftfy>=6.3,<7",
        "huggingface_hub>=2.8,<3",
        "matplotlib>=3.11,<4",
        "numpy>=2.4,<3",
        "openai>=3.76,<4",
        "openpyxl>=3.1,<4",
        "peft>=0.22,<0.23",
        "psutil>=7.2,<8",
        "pydantic>=2.14,<3",
        "python-dateutil>=2.9,<5",
        "pyyaml>=6.0,<7",
        "quotequail>=0.5.4,<0.6",
        "safetensors>=0.8,<1",
        "sqlalchemy>=2.1,<3",
        "text2num>=3.1,<4",
        "torch>=2.11,<3",
        "tqdm>=4.70,<5",
        "transformers>=5.27.1,<5.28",
        "trl>=1.20,<1.21",
    ],
    extras_require={
        "demo": DEMO,
        "serve": SERVE,
        "dev": [
            *DEMO,
            *SERVE,
            "build",
            "httpx2",
            "hypothesis",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["chai-hf = chai_hf.app.cli:main"]},
)
