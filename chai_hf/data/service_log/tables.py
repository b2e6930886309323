"""The log's tables. docs/serving.md says what each holds."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, MetaData, Table, Text

metadata = MetaData()
_NUMBER = BigInteger().with_variant(Integer, "sqlite")  # SQLite counts only in a key of type INTEGER

version = Table("chai_hf_log", metadata, Column("format_version", Integer, primary_key=True, autoincrement=False))
replies = Table(
    "replies",
    metadata,
    Column("number", _NUMBER, primary_key=True),
    Column("id", Text, nullable=False, index=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("dialogue", Text, nullable=False),
    Column("reply", Text, nullable=False),
    Column("time", Text, nullable=False),
    Column("seller", Text),
    Column("among", Text),
    Column("explored", Boolean),
    Column("filled", Text),
)
outcomes = Table(
    "outcomes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("after", _NUMBER, primary_key=True),  # the number of the id's newest reply when it was reported
    Column("outcome", Text, nullable=False),
    Column("sold_price", Double),
    Column("time", Text, nullable=False),
)
items = Table("items", metadata, Column("item", Text, primary_key=True))
claims = Table(
    "claims",
    metadata,
    Column("item", Text, primary_key=True),
    Column("id", Text, primary_key=True, index=True),
    Column("trail", Text, nullable=False),
    Column("status", Text),
    Column("outcome", Text),
    Column("bid", Double),
    Column("time", Double, nullable=False),
    Column("until", Double, nullable=False),
)
readings = Table(
    "readings",
    metadata,
    Column("key", Text, primary_key=True),
    Column("id", Text, nullable=False, index=True),
    Column("reading", Text, nullable=False),
)
