"""What the service takes and gives, as it appears in OpenAPI.

A dialogue's types are shown here and checked by `parse_dialogue` alone, so that it reaches the pipeline as it was sent.
"""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, field_validator, model_validator

from chai_hf.data.exports.words import read_result
from chai_hf.dialogue.money import parse_amount
from chai_hf.dialogue.schema import MAX_PRICE, MIN_PRICE, PACES, TYPES

EXAMPLE: dict[str, Any] = {
    "id": "a1",
    "listing": {"title": "Oak desk", "price": 180, "floor": 140},
    "messages": [{"role": "buyer", "content": "Would you take 120?"}],
}


class Listing(BaseModel, extra="allow"):
    """What is for sale. A price is a number, or text such as "$1,250.00"."""

    id: str | int | None = Field(None, description="The item, the same in all of its dialogues.")
    title: str
    price: float | str
    description: str | None = None
    category: str | None = None
    currency: str | None = None
    floor: float | str | None = Field(None, description="The lowest price to sell at; private.")
    extras: list[str] | str | None = Field(None, description="What the seller may promise, such as delivery.")
    notes: list[str] | str | None = Field(None, description="Facts to tell a buyer who asks.")
    pace: float | str | None = Field(None, description=f"{', '.join(PACES)}, or a number from 0 to 1; private.")
    available: bool | None = None
    fees: dict[str, float | str] | None = Field(None, description="Extras that may be promised, and their charges.")
    after_deal: list[str] | str | None = Field(None, description="Facts to tell only once there is a deal.")
    reserved_for: str | int | None = Field(None, description="The id of the dialogue that has the item.")
    best_bid: float | str | None = Field(None, description="Another buyer's standing bid; private.")


class Turn(BaseModel, extra="allow"):
    """A message or a formal move."""

    role: str = Field(description="buyer (or user), seller (or assistant), or system, which is passed over.")
    type: str | None = Field(None, description=f"One of {', '.join(TYPES)}; the first by default.")
    content: str | list[dict[str, Any]] | None = None
    price: float | str | None = None
    by: str | None = Field(None, description="owner, on a seller's turn that the owner wrote.")


class Options(BaseModel, extra="forbid", strict=True):
    """The pipeline's options that a caller may set. Those left out are the service's own."""

    num_utterances: int | None = Field(None, ge=1)
    num_prices: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0)
    seed: int | None = None
    return_candidates: bool | None = None
    wording: Literal["strict"] | None = Field(None, description="Only strict: no request can loosen the wording.")
    rules: bool | None = Field(None, description="Only true: no request can switch the owner's rules off.")

    @field_validator("rules")
    @classmethod
    def _keep_rules(cls, rules: bool | None) -> bool | None:
        if rules is False:
            raise ValueError("a request cannot switch the owner's rules off; leave it out, or lower listing.floor")
        return rules


class ReplyRequest(BaseModel):
    """A dialogue that awaits the seller. Keys of your own are allowed."""

    model_config = ConfigDict(extra="allow", json_schema_extra={"examples": [EXAMPLE]})

    id: SkipValidation[str | int | None] = Field(None, description="The same in each request of one dialogue.")
    listing: SkipValidation[Listing]
    messages: SkipValidation[list[Turn] | None] = None
    options: Options | None = None

    def dialogue(self) -> dict[str, Any]:
        """The request as it was sent, less its options."""
        return {key: value for key, value in self if key != "options" and value is not None}


class Candidate(BaseModel):
    """Something that the seller could say."""

    role: Literal["seller"]
    type: str
    content: str
    price: float | None
    score: float
    source: Literal["proposer", "plain", "formal"]
    status: Literal["open", "agreed", "sold", "closed"]
    agreed_price: float | None
    total: float | None = Field(description="What the buyer would pay, with the fees of the extras that they want.")
    tactic: str | None = Field(None, description="How the price is put, such as with a reason.")
    fallbacks: list[Literal["read", "write", "check"]] = Field([], description="Jobs that a chat model failed to do.")
    handoff: str | None = Field(description="Why the owner should look, if they should.")
    for_owner: str | None = Field(description="With a handoff, the buyer's own words that need the owner.")


class Reply(Candidate):
    """The candidate that was chosen. The lists come with `return_candidates`."""

    candidates: list[Candidate] | None = None
    filtered: list[dict[str, Any]] | None = None


class Outcome(BaseModel, extra="forbid"):
    """How a dialogue came out. A sold price alone means a deal."""

    id: str | int
    outcome: Literal["deal", "no_deal", "unknown"] | None = None
    sold_price: float | None = Field(None, ge=MIN_PRICE, le=MAX_PRICE)

    @field_validator("id", mode="before")
    @classmethod
    def _check_id(cls, name: Any) -> Any:
        if type(name) not in (str, int):
            raise ValueError("must be the text or whole number that the dialogue's requests had")
        return name

    @field_validator("outcome", mode="before")
    @classmethod
    def _read_outcome(cls, word: Any) -> Any:
        meaning = None if word is None else read_result(word) or word
        return "no_deal" if meaning == "refund" else meaning

    @field_validator("sold_price", mode="before", json_schema_input_type=float | str | None)
    @classmethod
    def _read_price(cls, price: Any) -> float | None:
        return None if price in (None, "") else parse_amount(price) or None

    @model_validator(mode="after")
    def _settle(self) -> Self:
        if self.outcome is None and self.sold_price is None:
            raise ValueError("outcome: required; give deal, no_deal or unknown")
        if self.sold_price is not None:
            if self.outcome == "no_deal":
                raise ValueError("sold_price: a dialogue with no deal has none; leave it out, or correct the outcome")
            self.outcome = "deal"
        return self


class Health(BaseModel):
    """The service can answer."""

    status: Literal["ok"] = "ok"
    waiting: int = Field(description="Requests in the queue.")


class Refusal(BaseModel):
    """Why a request was not answered."""

    detail: str = Field(description="The field at fault, the cause and the fix.")
