"""Attention for packed tokens, computed among rows of similar length. A slot is one head of one token."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from trainers.models.dropout import draw_mask, drop

BUCKET_TOKENS = 32  # each row is padded to a multiple of this. With 16, softmax loses more than the products gain.


class _Bucket(NamedTuple):
    rows: np.ndarray
    tokens: np.ndarray  # (rows, length): places among the packed tokens. Padding repeats the row's first.
    real: np.ndarray  # (rows, length)

    def bias(self, heads: int, dtype: torch.dtype) -> Tensor:
        """What hides the padding from softmax: (rows × heads, 1, length)."""
        return torch.from_numpy(np.where(self.real, 0, -np.inf).repeat(heads, axis=0)[:, None]).to(dtype)


class _Route(NamedTuple):
    """Moves slots between two orders. Packed: by token, part and head. Spread: by part, bucket, row, head and token."""

    spread: Tensor
    packed: Tensor


class Buckets:
    """The rows of a packed batch, sorted into buckets of equal padded length, in which attention is computed."""

    def __init__(self, lengths: np.ndarray, heads: int, tokens: int, dtype: torch.dtype) -> None:
        """The rows lie end to end, and may be followed by spare tokens, up to `tokens`."""
        starts, padded = np.cumsum(lengths) - lengths, -(-lengths // BUCKET_TOKENS) * BUCKET_TOKENS
        self.heads, self.real_tokens, self._tokens, self._dtype = heads, int(lengths.sum()), tokens, dtype
        self._buckets = []
        for length in np.unique(padded):
            rows, positions = np.flatnonzero(padded == length), np.arange(length)
            real = positions < lengths[rows, None]
            self._buckets.append(_Bucket(rows, starts[rows, None] + positions * real, real))

    def attend(self, projected: Tensor, dropout: nn.Dropout) -> Tensor:
        """The attention output, (tokens, width), from queries, keys and values side by side, (tokens, 3 × width)."""
        return _Attention.apply(projected, self, dropout)  # type: ignore[no-any-return,no-untyped-call]

    def attend_from_first(
        self, queries: Tensor, hidden: Tensor, key: Tensor, value: Tensor, value_bias: Tensor, dropout: nn.Dropout
    ) -> Tensor:
        """The attention output for one query a row, (rows, width), given the weights that make keys and values.

        No token's key or value is computed, since q · (K x) = (Kᵀ q) · x and Σ p (V x) = V (Σ p x). The key's bias
        adds the same to all of a query's scores, which softmax ignores.
        """
        width, sizes = hidden.shape[1], [len(each.rows) for each in self._buckets]
        order = torch.from_numpy(np.concatenate([each.rows for each in self._buckets]))
        places = torch.from_numpy(np.concatenate([each.tokens for each in self._buckets], axis=None))
        queries = queries.index_select(0, order).view(len(order), self.heads, -1).transpose(0, 1)
        probes = torch.bmm(queries * queries.shape[2] ** -0.5, key.view(self.heads, -1, width)).transpose(0, 1)
        spread = hidden.index_select(0, places).split([each.tokens.size for each in self._buckets])
        sums, totals = [], []
        for bucket, probe, states in zip(self._buckets, probes.split(sizes), spread, strict=True):
            states = states.view(len(probe), -1, width)
            shares = drop(torch.baddbmm(bucket.bias(1, probe.dtype), probe, states.mT).softmax(dim=2), dropout)
            sums.append(torch.bmm(shares, states))  # (rows, heads, width)
            totals.append(shares.sum(dim=2, keepdim=True))  # 1, but for dropout
        mixed = torch.bmm(torch.cat(sums).transpose(0, 1), value.view(self.heads, -1, width).mT).transpose(0, 1)
        mixed = torch.addcmul(mixed, torch.cat(totals), value_bias.view(self.heads, -1))
        return mixed.flatten(1).index_select(0, order.argsort())

    @cached_property
    def biases(self) -> list[Tensor]:
        return [bucket.bias(self.heads, self._dtype) for bucket in self._buckets]

    @cached_property
    def padding(self) -> Tensor:
        """The spread slots that are no token's."""
        real = np.concatenate([each.real.repeat(self.heads, axis=0) for each in self._buckets], axis=None)
        return torch.from_numpy(np.flatnonzero(~real))

    @cached_property
    def routes(self) -> dict[int, _Route]:
        """By the number of parts: three for the inputs, and one for the output."""
        heads, spread, slots = np.arange(self.heads), [], 0
        packed = np.zeros((self._tokens, 1, self.heads), np.int64)
        for _, tokens, real in self._buckets:
            spread.append(np.broadcast_to(tokens[:, None], (len(tokens), self.heads, tokens.shape[1])))
            numbers = slots + np.arange(spread[-1].size).reshape(spread[-1].shape)
            packed[tokens[real], 0] = numbers.transpose(0, 2, 1)[real]
            slots += numbers.size
        token = np.concatenate(spread, axis=None)
        head = np.concatenate([np.broadcast_to(heads[:, None], each.shape) for each in spread], axis=None)
        routes = {}
        for count in (1, 3):
            parts = np.arange(count)[:, None]
            there, back = token * (count * self.heads) + head + parts * self.heads, packed + parts * slots
            routes[count] = _Route(torch.from_numpy(there.ravel()), torch.from_numpy(back.ravel()))
        return routes

    def split(self, slots: Tensor) -> list[Tensor]:
        """One part's spread slots, as a view for each bucket: (rows × heads, length, head width)."""
        pieces = slots.split([bias.numel() for bias in self.biases])
        return [piece.view(len(bias), -1, slots.shape[1]) for piece, bias in zip(pieces, self.biases, strict=True)]


class _Attention(torch.autograd.Function):
    """Autograd would scatter each gradient into zeros and join the buckets by copying. This gathers, once each way."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, buckets: Buckets, dropout: nn.Dropout) -> Tensor:
        width = projected.shape[1] // (3 * buckets.heads)
        spread = projected.view(-1, width).index_select(0, buckets.routes[3].spread).view(3, -1, width)
        mixed, saved = torch.empty_like(spread[0]), []
        for bias, query, key, value, out in zip(buckets.biases, *map(buckets.split, (*spread, mixed)), strict=True):
            shares = torch.baddbmm(bias, query, key.mT, alpha=width**-0.5).softmax(dim=2)
            mask = draw_mask(shares.shape, shares.dtype, dropout)
            torch.bmm(shares if mask is None else shares * mask, value, out=out)
            saved += [shares, mask]
        ctx.buckets = buckets
        ctx.save_for_backward(spread, *saved)
        return mixed.index_select(0, buckets.routes[1].packed).view(len(projected), -1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        buckets, (spread, *saved) = ctx.buckets, ctx.saved_tensors
        width, spread_grads = spread.shape[2], torch.empty_like(spread)
        mixed_grad = grad.reshape(-1, width).index_select(0, buckets.routes[1].spread)
        mixed_grad.index_fill_(0, buckets.padding, 0)
        pieces = map(buckets.split, (*spread, *spread_grads, mixed_grad))
        for shares, mask, query, key, value, query_grad, key_grad, value_grad, out_grad in zip(
            saved[::2], saved[1::2], *pieces, strict=True
        ):
            torch.bmm((shares if mask is None else shares * mask).mT, out_grad, out=value_grad)
            shares_grad = torch.empty_like(shares).baddbmm_(out_grad, value.mT, beta=0, alpha=width**-0.5)
            if mask is not None:
                shares_grad.mul_(mask)
            scores_grad = torch._softmax_backward_data(shares_grad, shares, 2, shares.dtype)
            torch.bmm(scores_grad, key, out=query_grad)
            torch.bmm(scores_grad.mT, query, out=key_grad)
        packed = spread_grads.view(-1, width).index_select(0, buckets.routes[3].packed).view(len(grad), -1)
        packed[buckets.real_tokens :] = 0
        return packed, None, None
