"""Attention for packed tokens, computed among rows of similar length. A slot is one head of one token."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from trainers.models.dropout import draw_mask

BUCKET_TOKENS = 32  # each row is padded to a multiple of this. With 16, softmax loses more than the products gain.


class _Route(NamedTuple):
    """Moves slots between two orders. Packed: by token, part and head. Spread: by part, bucket, row, head and token."""

    spread: Tensor
    packed: Tensor


class _Layout(NamedTuple):
    shapes: list[tuple[int, int]]  # of each bucket: rows × heads, and length
    inputs: _Route  # of three parts: queries, keys and values
    output: _Route  # of one part
    bias: Tensor  # for each spread slot of a part: −∞ at padding
    padding: Tensor  # the spread slots that are no token's


class Buckets:
    """The rows of a packed batch, sorted into buckets of equal padded length, in which attention is computed."""

    def __init__(self, lengths: np.ndarray, heads: int, tokens: int, dtype: torch.dtype) -> None:
        """The rows lie end to end, and may be followed by spare tokens, up to `tokens`."""
        self.heads, self.real_tokens, self._tokens, self._dtype = heads, int(lengths.sum()), tokens, dtype
        self._padded = -(-lengths // BUCKET_TOKENS) * BUCKET_TOKENS
        positions = np.arange(self._padded.max())
        self._real = positions < lengths[:, None]  # (rows, length)
        self._places = (np.cumsum(lengths) - lengths)[:, None] + positions * self._real  # padding repeats the first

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
        (rows, width), heads = queries.shape, self.heads
        probes = torch.bmm(queries.view(rows, heads, -1).transpose(0, 1), key.view(heads, -1, width)).transpose(0, 1)
        probes = (probes * (width // heads) ** -0.5).to(self._dtype).contiguous()
        means, totals = _WeightedMeans.apply(  # type: ignore[no-untyped-call]
            hidden.to(self._dtype), probes, self._places, self._real, dropout
        )
        mixed = torch.bmm(means.to(value.dtype).transpose(0, 1), value.view(heads, -1, width).mT).transpose(0, 1)
        return torch.addcmul(mixed, totals, value_bias.view(heads, -1)).reshape(rows, width)

    @cached_property
    def layout(self) -> _Layout:
        order, heads = np.argsort(self._padded, kind="stable"), self.heads
        lengths, counts = np.unique(self._padded, return_counts=True)
        # Each of these is (rows × heads, length), by bucket. Its slots within the padded length are the spread ones.
        kept = (np.arange(self._real.shape[1]) < self._padded[order, None]).repeat(heads, axis=0)
        real = self._real[order].repeat(heads, axis=0)[kept]
        token = self._places[order].repeat(heads, axis=0)[kept]
        head = (np.arange(len(kept)) % heads).repeat(self._padded[order].repeat(heads))
        output, parts = token * heads + head, np.arange(3)[:, None]
        back = np.zeros(self._tokens * heads, np.int64)
        back[output[real]] = np.flatnonzero(real)
        inputs = output + (2 * token + parts) * heads, back.reshape(-1, 1, heads) + parts * len(real)
        return _Layout(
            shapes=list(zip((counts * heads).tolist(), lengths.tolist(), strict=True)),
            inputs=_Route(*(torch.from_numpy(each.ravel()) for each in inputs)),
            output=_Route(torch.from_numpy(output), torch.from_numpy(back)),
            bias=_hiding(real, self._dtype),
            padding=torch.from_numpy(np.flatnonzero(~real)),
        )


def _hiding(real: np.ndarray, dtype: torch.dtype) -> Tensor:
    """What is added to the scores so that softmax leaves out the padding."""
    return torch.from_numpy(np.where(real, np.float32(0), np.float32(-np.inf))).to(dtype)


def _views(flat: Tensor, shapes: list[tuple[int, int, int]]) -> list[Tensor]:
    """Consecutive pieces of a contiguous tensor. It takes one call for each, where `split` and `view` take two."""
    views, start = [], int(flat.storage_offset())
    for shape in shapes:
        views.append(flat.as_strided(shape, (shape[1] * shape[2], shape[2], 1), start))
        start += math.prod(shape)
    return views


class _Attention(torch.autograd.Function):
    """Autograd would scatter each gradient into zeros and join the buckets by copying. This gathers, once each way."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, buckets: Buckets, dropout: nn.Dropout) -> Tensor:
        layout, width = buckets.layout, projected.shape[1] // (3 * buckets.heads)
        shapes, count = [(*shape, width) for shape in layout.shapes], len(layout.shapes)
        squares = [(rows, length, length) for rows, length in layout.shapes]
        inputs = _views(projected.view(-1, width).index_select(0, layout.inputs.spread), 3 * shapes)
        biases = _views(layout.bias, [(rows, 1, length) for rows, length in layout.shapes])
        mask = draw_mask([sum(map(math.prod, squares))], projected.dtype, dropout)
        masks = [None] * count if mask is None else _views(mask, squares)
        mixed, saved = projected.new_empty(len(layout.bias), width), []
        for bucket, (bias, mask, out) in enumerate(zip(biases, masks, _views(mixed, shapes), strict=True)):
            query, key, value = inputs[bucket::count]
            shares = torch.baddbmm(bias, query, key.mT, alpha=width**-0.5).softmax(dim=2)
            torch.bmm(shares if mask is None else shares * mask, value, out=out)
            saved += [query, key, value, shares, mask]
        ctx.buckets, ctx.shapes = buckets, shapes
        ctx.save_for_backward(*saved)
        return mixed.index_select(0, layout.output.packed).view(len(projected), -1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        layout, shapes, saved, width = ctx.buckets.layout, ctx.shapes, ctx.saved_tensors, ctx.shapes[0][2]
        mixed_grad = grad.reshape(-1, width).index_select(0, layout.output.spread).index_fill_(0, layout.padding, 0)
        spread = grad.new_empty(3 * len(mixed_grad), width)
        input_grads = _views(spread, 3 * shapes)
        for bucket, out_grad in enumerate(_views(mixed_grad, shapes)):
            query, key, value, shares, mask = saved[5 * bucket : 5 * bucket + 5]
            query_grad, key_grad, value_grad = input_grads[bucket :: len(shapes)]
            work = torch.empty_like(shares)
            torch.bmm((shares if mask is None else torch.mul(shares, mask, out=work)).mT, out_grad, out=value_grad)
            shares_grad = work.baddbmm_(out_grad, value.mT, beta=0, alpha=width**-0.5)
            if mask is not None:
                shares_grad.mul_(mask)
            scores_grad = torch._softmax_backward_data(shares_grad, shares, 2, shares.dtype)
            torch.bmm(scores_grad, key, out=query_grad)
            torch.bmm(scores_grad.mT, query, out=key_grad)
        packed = spread.index_select(0, layout.inputs.packed).view(len(grad), -1)
        packed[ctx.buckets.real_tokens :] = 0
        return packed, None, None


class _WeightedMeans(torch.autograd.Function):
    """For each of a row's probes, the mean of its tokens' states under softmax(probe · state), and the shares' sum.

    That sum is 1, but for dropout. Autograd would make two padded gradients of the states, add them, and scatter that.
    """

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, probes: Tensor, places: np.ndarray, real: np.ndarray, dropout: nn.Dropout
    ) -> tuple[Tensor, Tensor]:
        states = hidden.index_select(0, torch.from_numpy(places.ravel())).view(*places.shape, -1)
        shares = torch.baddbmm(_hiding(real[:, None], hidden.dtype), probes, states.mT).softmax(dim=2)
        mask = draw_mask(shares.shape, shares.dtype, dropout)
        kept = shares if mask is None else shares * mask  # (rows, heads, length)
        ctx.real, ctx.tokens = real, len(hidden)
        ctx.save_for_backward(states, probes, shares, mask, kept)
        return torch.bmm(kept, states), kept.sum(dim=2, keepdim=True)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, means_grad: Tensor, totals_grad: Tensor) -> tuple[Tensor | None, ...]:
        states, probes, shares, mask, kept = ctx.saved_tensors
        shares_grad = torch.baddbmm(totals_grad, means_grad, states.mT)
        if mask is not None:
            shares_grad.mul_(mask)
        scores_grad, hidden_grad = torch._softmax_backward_data(shares_grad, shares, 2, shares.dtype), None
        if ctx.needs_input_grad[0]:
            padded = torch.bmm(torch.cat([kept, scores_grad], dim=1).mT, torch.cat([means_grad, probes], dim=1))
            real = torch.from_numpy(np.flatnonzero(ctx.real))
            hidden_grad = padded.new_empty(ctx.tokens, padded.shape[2])
            torch.index_select(padded.flatten(0, 1), 0, real, out=hidden_grad[: len(real)])
            hidden_grad[len(real) :] = 0
        return hidden_grad, torch.bmm(scores_grad, states), None, None, None
