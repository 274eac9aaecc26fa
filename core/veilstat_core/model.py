"""The base of every declared, validated value."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Frozen, with unknown fields, NaN and infinity refused. A field's docstring is its description."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
