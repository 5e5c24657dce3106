from typing import Any

from pydantic import BaseModel, ConfigDict

JsonObject = dict[str, Any]


class Schema(BaseModel):
    """Typed input from a person or a model: a misspelt key is an error, not a default."""

    model_config = ConfigDict(extra="forbid", frozen=True)
