"""The ranges that settings are checked against."""

from typing import Annotated

from pydantic import Field

Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
Size = Annotated[int, Field(ge=1, le=16_384)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Extent = Annotated[float, Field(ge=1e-3, le=1e6)]  # of seconds, frames or steps
Scale = Annotated[float, Field(ge=0, le=1e6)]
