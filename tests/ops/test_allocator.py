import random
import weakref

import pytest
import torch

from unmurk.ops import allocator
from unmurk.ops.allocator import pooled, pooled_outputs


@pytest.fixture(autouse=True)
def small_pool(monkeypatch):
    monkeypatch.setattr(allocator, "LARGE", 1)


def test_live_tensors_never_share_memory_even_when_only_a_view_is_left():
    rng, live = random.Random(0), {}
    with pooled_outputs():
        for number in range(500):
            like = torch.empty(0, dtype=rng.choice([torch.float32, torch.int16]))
            tensor = pooled(like, 2, rng.randint(1, 300)).fill_(number)
            assert tensor.data_ptr() % 64 == 0 and tensor.dtype == like.dtype
            live[number] = tensor[1:].T
            if len(live) > 8:
                del live[rng.choice(list(live))]
            assert all((view == key).all() for key, view in live.items())


def test_freed_memory_serves_smaller_tensors_and_gives_way_to_larger_ones():
    like = torch.empty(0)
    with pooled_outputs():
        start = pooled(like, 1024).data_ptr()
        halves = pooled(like, 512), pooled(like, 512)
        assert [half.data_ptr() for half in halves] == [start, start + 2048]
        del halves
        pooled(like, 4096)
        (slab,) = map(weakref.ref, allocator._pool.get())
        assert len(slab().memory) == 4 * 4096
    assert slab() is None


def test_nothing_is_pooled_elsewhere():
    assert pooled(torch.empty(0), 1024).untyped_storage().resizable()  # as one over a slab is not
