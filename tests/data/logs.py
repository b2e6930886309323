"""Small logs, written as CSV."""

import csv
import io

from chai_hf.data.load import read_dialogues

DESK = {"dialogue_id": "a1", "title": "Oak desk", "list_price": "180"}
CHAT = [("buyer", "Would you take 120?"), ("seller", "I could do 165."), ("buyer", "150?"), ("seller", "OK, 150.")]
WORDS = [content for _, content in CHAT]


def table(headers, rows, **shared):
    """Rows under `headers`, each with the desk's cells and those `shared`. A shared `None` leaves a column out."""
    shared = {name: value for name, value in (DESK | shared).items() if value is not None}
    names = headers.split(",")
    return [shared | dict(zip(names, [*row, *[""] * len(names)], strict=False)) for row in rows]


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for record in records for name in record)))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def load(folder, records, **options):
    (folder / "chats.csv").write_bytes(as_csv(records).encode())
    return read_dialogues(folder / "chats.csv", **options)


def words(row):
    return [turn["content"] for turn in row["messages"]]


def moves(row):
    return [
        " ".join([turn["role"], turn["type"], f"{turn['price']:g}" if turn["price"] else ""]).strip()
        for turn in row["messages"]
    ]


def results(rows):
    return [row["sold_price"] or row["outcome"] for row in rows]
