"""What the runtime is told about a model. Plain data, since it may cross to another process."""

from typing import Any, TypedDict


class ModelSpec(TypedDict):
    name: str
    checkpoint: str
    model: dict[str, Any]
    mean: list[float]
    std: list[float]
    # The `model_name` and `pretrained` under which stock open_clip loads the same model.
    stock_name: str
    stock_pretrained: str | None
    # The start of the path of converted copies of the weights; None converts in memory.
    copies: str | None
