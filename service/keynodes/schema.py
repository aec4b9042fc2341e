"""The base of every record that is read from or written as JSON."""

from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """Immutable, finite, and strict about names: a misspelt field is an error, not a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
