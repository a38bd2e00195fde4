"""One copy of a model's weights, as they lie in their file, for both the fast type and fp32.

Only the large matrix products run in the fast type. Norms and the residual stream stay in fp32,
which costs little and keeps rounding from piling up.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class StoredLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        exact = not torch.is_autocast_enabled(x.device.type)
        return functional.linear(x, self.weight.float() if exact else self.weight, self.bias)


def keep_stored_matrices(model: nn.Module) -> None:
    """Everything else in it becomes fp32."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = StoredLinear
        for name, parameter in module.named_parameters(recurse=False):
            if name == "bias" or not isinstance(module, StoredLinear):
                parameter.data = parameter.data.float()


def products_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    fast = dtype != torch.float32
    return torch.autocast(device.type, dtype if fast else None, enabled=fast)
