"""The arena's metric. Load it with `evaluate.load(chai_hf.evaluation.metric.PATH)`."""

from pathlib import Path

PATH = str(Path(__file__).with_name("negotiation.py"))
