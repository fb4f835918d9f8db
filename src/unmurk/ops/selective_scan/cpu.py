"""The selective scan on the CPU.

A task owns some channels of one sample and walks every direction in chunks of steps. Within a chunk it takes a
vector of channels at a time, so that the recurrence stays in registers and its operands in the first-level cache.
Tokens are read and written through the scan order: no reordered copy exists. The processor cannot predict such
addresses, so each chunk prefetches the next one's while it computes.
"""

import math
from collections.abc import Sequence
from functools import reduce

import numba
import torch
from torch import Tensor

from unmurk.ops.cpu import Array, kernel, signed
from unmurk.ops.selective_scan.cpu_parts import (
    STRIP,
    Sizes,
    add,
    at,
    decay,
    gather_rows,
    get,
    project_steps,
    put,
    softplus,
)
from unmurk.ops.selective_scan.reference import CHUNK, STATES
from unmurk.ops.simd import LANES, load, prefetch, sigmoid, splat, store, total, workspace
from unmurk.ops.simd_blocks import load_block, store_block

_BACKWARD_SHARE = 48  # channels of a task: fixed, so that sums over them do not depend on the thread count
_LOG2_E = math.log2(math.e)


def forward(inputs: Sequence[Tensor], order: Tensor, keep_states: bool) -> tuple[Tensor, Tensor]:
    u, coefficients, step_weight, step_bias, A, skip = (tensor.float() for tensor in inputs)
    sizes = length, channels, directions, _ = _sizes(inputs)
    if order.min() < 0 or order.max() >= length:
        raise IndexError(f"The scan order names a token outside the {length} that there are")
    slots = math.ceil(length / CHUNK) if keep_states else 1
    y = torch.empty_like(u)
    starts = u.new_zeros(len(u), directions, slots, STATES, channels)
    # Channels are independent going forward, so sharing them out by thread count changes no result.
    threads = torch.get_num_threads()
    share = LANES * math.ceil(channels / LANES / (threads // math.gcd(threads, len(u))))
    tasks = len(u) * math.ceil(channels / share)
    _forward(u, coefficients, step_weight, step_bias, A * _LOG2_E, skip, order, y, starts, tasks, share, slots, sizes)
    return y, starts


def backward(inputs: Sequence[Tensor], order: Tensor, starts: Tensor, grad_y: Tensor) -> list[Tensor]:
    u, coefficients, *parameters = inputs = [tensor.float() for tensor in inputs]
    groups = math.ceil(u.shape[2] / _BACKWARD_SHARE)
    grad_u = torch.zeros_like(u)
    parts = [u.new_empty(groups, *coefficients.shape), *(u.new_zeros(len(u), *p.shape) for p in parameters)]
    _backward(*inputs, order, starts, grad_y, grad_u, *parts, len(u) * groups, _sizes(inputs))
    # One after another: torch.sum picks its order by the number of threads.
    return [grad_u, *(reduce(Tensor.add_, part[1:], part[0].clone()) for part in parts)]


def _sizes(inputs: Sequence[Tensor]) -> Sizes:
    u, _, step_weight, *_ = inputs
    return u.shape[1], u.shape[2], step_weight.shape[0], step_weight.shape[1]


@kernel
def _forward(
    u: Array, coefficients: Array, weight: Array, bias: Array, rates: Array, skip: Array, order: Array,
    y: Array, starts: Array, tasks: int, share: int, slots: int, sizes: Sizes,
) -> None:  # fmt: skip
    length, channels, directions, rank = sizes
    width = rank + 2 * STATES
    for task in numba.prange(tasks):
        sample, group = divmod(signed(task), (channels + share - 1) // share)
        first = sample * length
        step = workspace(3 * STRIP + width * CHUNK)
        step.fill(0)
        drive, out, rows = step[STRIP:], step[2 * STRIP :], step[3 * STRIP :]
        for k in range(directions):
            for chunk in range((length + CHUNK - 1) // CHUNK):
                count = min(CHUNK, length - chunk * CHUNK)
                tokens = order[k * length + chunk * CHUNK :][:count]
                gather_rows(rows, coefficients, tokens, first, k, sizes)
                ahead = order[min(k * length + (chunk + 1) * CHUNK, len(order) - count) :]
                this_start = ((sample * directions + k) * slots + chunk % slots) * STATES
                next_start = ((sample * directions + k) * slots + (chunk + 1) % slots) * STATES
                for d in range(group * share, min((group + 1) * share, channels), LANES):
                    lanes = channels - d
                    for t in range(count):
                        put(drive, t, load(u, (first + tokens[t]) * channels + d, lanes))
                    project_steps(step, rows, weight, bias, count, k, d, sizes)
                    bypass = load(skip, k * channels + d, lanes)
                    for t in range(count):
                        x, delta = get(drive, t), softplus(get(step, t))
                        put(step, t, delta)
                        put(drive, t, delta * x)
                        put(out, t, bypass * x)
                    for s in range(0, STATES, 4):  # four at once hide the latency of the exponential
                        a0, a1, a2, a3 = load_block(rates, (k * STATES + s) * channels + d, channels, lanes, 4)
                        h0, h1, h2, h3 = load_block(starts, (this_start + s) * channels + d, channels, lanes, 4)
                        for t in range(count):
                            delta, x, b = get(step, t), get(drive, t), t * width + rank + s
                            h0 = decay(delta * a0) * h0 + x * at(rows, b)
                            h1 = decay(delta * a1) * h1 + x * at(rows, b + 1)
                            h2 = decay(delta * a2) * h2 + x * at(rows, b + 2)
                            h3 = decay(delta * a3) * h3 + x * at(rows, b + 3)
                            token = first + at(ahead, t)
                            prefetch(u, token * channels + d + s)
                            prefetch(y, token * channels + d + s)
                            prefetch(coefficients, (token * directions + k) * width + 4 * s)
                            c = b + STATES
                            partial = get(out, t) + h0 * at(rows, c) + h1 * at(rows, c + 1)
                            put(out, t, partial + h2 * at(rows, c + 2) + h3 * at(rows, c + 3))
                        if (chunk + 1) * CHUNK < length:
                            store_block(starts, (next_start + s) * channels + d, channels, lanes, (h0, h1, h2, h3))
                    for t in range(count):
                        start = (first + tokens[t]) * channels + d
                        store(y, start, lanes, get(out, t) + load(y, start, lanes if k else 0))


@kernel
def _backward(
    u: Array, coefficients: Array, weight: Array, bias: Array, A: Array, skip: Array, order: Array, starts: Array,
    grad_y: Array, grad_u: Array, grad_coefficients: Array, grad_weight: Array, grad_bias: Array, grad_A: Array,
    grad_skip: Array, tasks: int, sizes: Sizes,
) -> None:  # fmt: skip
    """Chunks go from last to first. Each recomputes its states from the one that the forward pass kept."""
    length, channels, directions, rank = sizes
    width, chunks = rank + 2 * STATES, (length + CHUNK - 1) // CHUNK
    for task in numba.prange(tasks):
        sample, group = divmod(signed(task), (channels + _BACKWARD_SHARE - 1) // _BACKWARD_SHARE)
        first, first_channel = sample * length, group * _BACKWARD_SHARE
        raw = workspace((9 + width) * STRIP + STATES * _BACKWARD_SHARE + width * CHUNK)
        raw.fill(0)
        x, step, drive, dy = raw[STRIP:], raw[2 * STRIP :], raw[3 * STRIP :], raw[4 * STRIP :]
        d_step, d_drive, factors, kept = raw[5 * STRIP :], raw[6 * STRIP :], raw[7 * STRIP :], raw[8 * STRIP :]
        d_rows = raw[9 * STRIP :]  # a strip for each of (δ, B, C), whose lanes are summed when the chunk is done
        d_states = d_rows[width * STRIP :]  # the state's gradient, handed to the chunk before
        rows = d_states[STATES * _BACKWARD_SHARE :]
        for k in range(directions):
            own = sample * directions + k
            for i in range(STATES * _BACKWARD_SHARE // LANES):
                put(d_states, i, splat(0.0))
            for chunk in range(chunks - 1, -1, -1):
                count = min(CHUNK, length - chunk * CHUNK)
                tokens = order[k * length + chunk * CHUNK :][:count]
                gather_rows(rows, coefficients, tokens, first, k, sizes)
                ahead = order[k * length + max(chunk - 1, 0) * CHUNK :]
                for d in range(first_channel, min(first_channel + _BACKWARD_SHARE, channels), LANES):
                    lanes = channels - d
                    for t in range(count):
                        put(x, t, load(u, (first + tokens[t]) * channels + d, lanes))
                        put(dy, t, load(grad_y, (first + tokens[t]) * channels + d, lanes))
                    project_steps(raw, rows, weight, bias, count, k, d, sizes)
                    for t in range(count):
                        delta = softplus(get(raw, t))
                        put(step, t, delta)
                        put(drive, t, delta * get(x, t))
                        put(d_step, t, splat(0.0))
                        put(d_drive, t, splat(0.0))
                        later = (first + at(ahead, t)) * channels + d
                        prefetch(u, later)
                        prefetch(grad_y, later)
                        prefetch(grad_u, later)

                    for s in range(STATES):
                        a = load(A, (k * STATES + s) * channels + d, lanes)
                        rate = a * _LOG2_E
                        state = load(starts, ((own * chunks + chunk) * STATES + s) * channels + d, lanes)
                        b, c, carried = rank + s, rank + STATES + s, (d - first_channel) // LANES * STATES + s
                        for t in range(count):
                            factor = decay(get(step, t) * rate)
                            put(factors, t, factor)
                            put(kept, t, state)
                            state = factor * state + get(drive, t) * at(rows, t * width + b)
                            add(d_rows, (c * CHUNK + t) * LANES, LANES, get(dy, t) * state)
                        d_state, d_a = get(d_states, carried), splat(0.0)
                        for t in range(count - 1, -1, -1):
                            d_state = d_state + get(dy, t) * at(rows, t * width + c)
                            add(d_rows, (b * CHUNK + t) * LANES, LANES, d_state * get(drive, t))
                            add(d_drive, t * LANES, LANES, d_state * at(rows, t * width + b))
                            d_state = d_state * get(factors, t)
                            d_exponent = d_state * get(kept, t)
                            add(d_step, t * LANES, LANES, d_exponent * a)
                            d_a = d_exponent * get(step, t) + d_a
                        put(d_states, carried, d_state)
                        add(grad_A, (own * STATES + s) * channels + d, lanes, d_a)

                    bypass, d_skip, d_bias = load(skip, k * channels + d, lanes), splat(0.0), splat(0.0)
                    for t in range(count):
                        d_raw = (get(d_drive, t) * get(x, t) + get(d_step, t)) * sigmoid(get(raw, t))
                        put(raw, t, d_raw)
                        d_bias = d_bias + d_raw
                        d_skip = get(dy, t) * get(x, t) + d_skip
                        d_x = get(d_drive, t) * get(step, t) + get(dy, t) * bypass
                        add(grad_u, (first + tokens[t]) * channels + d, lanes, d_x)
                    add(grad_bias, own * channels + d, lanes, d_bias)
                    add(grad_skip, own * channels + d, lanes, d_skip)
                    for r in range(rank):
                        w, d_w = load(weight, (k * rank + r) * channels + d, lanes), splat(0.0)
                        for t in range(count):
                            add(d_rows, (r * CHUNK + t) * LANES, LANES, get(raw, t) * w)
                            d_w = get(raw, t) * at(rows, t * width + r) + d_w
                        add(grad_weight, (own * rank + r) * channels + d, lanes, d_w)

                for j in range(width):
                    for t in range(count):
                        rows[numba.uint64(t * width + j)] = total(get(d_rows, j * CHUNK + t))
                        put(d_rows, j * CHUNK + t, splat(0.0))
                for t in range(count):
                    start = ((group * (len(u) // channels) + first + tokens[t]) * directions + k) * width
                    for j in range(0, width, LANES):
                        store(grad_coefficients, start + j, width - j, load(rows, t * width + j, width - j))
