"""The basic block of the paper's modules."""

from torch import Tensor, nn
from torch.nn import functional

from fscal.network.layers import widened


class AttentionBlock(nn.Module):
    """One head of residual cross-attention, `width` wide inside."""

    def __init__(self, channels: int, dropout: float, width: int | None = None):
        super().__init__()
        width = width or channels
        self.query, self.key, self.value = (nn.Linear(channels, width) for _ in range(3))
        self.output = nn.Linear(width, channels)
        self.dropout = nn.Dropout(dropout)

    def forward(self, rows: Tensor, context: Tensor) -> Tensor:
        """Rows [..., N, C] attend to a context [..., M, C]."""
        queries, keys, values = self.query(rows), self.key(context), self.value(context)
        gathered = widened(functional.scaled_dot_product_attention(queries, keys, values))
        # Not LayerNorm: the authors add ε to the unbiased deviation, and learn no scale or shift.
        normal = (gathered - gathered.mean(-1, keepdim=True)) / (gathered.std(-1, keepdim=True) + 1e-6)
        return rows + self.dropout(self.output(normal.relu()))
