"""The recurrent core of Feng et al.'s model: attention, cross-gates, a bilinear match and an LSTM."""

import torch
from torch import Tensor, nn

from fscal.network.layers import small

_RANK = 8


class Matcher(nn.Module):
    """An LSTM for each direction, which attends to the support with its own last state."""

    def __init__(self, width: int):
        super().__init__()
        self.key, self.state = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.step, self.support_gate, self.step_gate = (nn.Linear(width, width) for _ in range(3))
        self.attend = nn.Linear(width, 1, bias=False)
        # The product of two small factors is so faint that learning is slow to start.
        self.factors = small(nn.Linear(width, width * _RANK), std=4 * width**-0.5)
        self.cells = nn.ModuleList(nn.LSTMCell(width, width) for _ in range(2))

    def forward(self, steps: Tensor, support: Tensor) -> Tensor:
        """A query [T, W] and a support [P, W] -> [T, 2 W]. The directions step together, as two rows."""
        both, keys = torch.stack((steps, steps.flip(0)), 1), self.key(support)  # [T, 2, W], [P, W]
        memory, memories = torch.zeros_like(both[0]), []
        states = [(zeros, zeros) for zeros in memory.split(1)]
        for step, asking, gate in zip(both, self.step(both), self.support_gate(both).sigmoid(), strict=True):
            logits = self.attend((keys + (asking + self.state(memory))[:, None]).tanh())  # [2, P, 1]
            attended = logits.squeeze(2).softmax(1) @ support
            gated = torch.stack((attended * gate, step * self.step_gate(attended).sigmoid()))
            match = torch.linalg.vecdot(*self.factors(gated).unflatten(2, (-1, _RANK)))  # [2, W]
            states = [cell(*given) for cell, *given in zip(self.cells, match.split(1), states, strict=True)]
            memory = torch.cat([state[0] for state in states])
            memories.append(memory)
        forwards, backwards = torch.stack(memories).unbind(1)
        return torch.cat((forwards, backwards.flip(0)), 1)
