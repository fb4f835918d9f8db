import threading

import numpy as np
import pytest
import torch

from unmurk.pooling import local_statistics, spatial_mean


def window_means(x, heights, widths):
    def span(position, window, size):
        start = min(max(position - window // 2, 0), size - window)
        return slice(start, start + window)

    rows, columns = x.shape[2:]
    means = np.empty(x.shape)
    for row, column in np.ndindex(rows, columns):
        means[:, :, row, column] = x[:, :, span(row, heights, rows), span(column, widths, columns)].mean((2, 3))
    return means


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    ("fractions", "axes", "window"),
    [
        ((0.5, 0.2), (2, 3), (6, 3)),
        ((3, 0.01), (2, 3), (12, 1)),
        ((0.4, 0.4), (2,), (5, 1)),
        ((0.4, 0.4), (3,), (1, 6)),
    ],
)
def test_local_means_are_window_means(fractions, axes, window, layout):
    x = (torch.randn(2, 3, 12, 15) + 100).contiguous(memory_format=layout)
    with local_statistics(*fractions):
        means = spatial_mean(x, axes).expand_as(x)
    np.testing.assert_allclose(means, window_means(x.double().numpy(), *window), atol=5e-5)


def test_local_statistics_end_with_the_block_and_stay_in_their_thread():
    seen = []
    with local_statistics(0.1, 0.1):
        thread = threading.Thread(target=lambda: seen.append(spatial_mean(torch.ones(1, 1, 20, 20)).numel()))
        thread.start()
        thread.join()
        seen.append(spatial_mean(torch.ones(1, 1, 20, 20)).numel())
    assert seen == [1, 400]
    assert spatial_mean(torch.arange(6.0).view(1, 1, 2, 3)).tolist() == [[[[2.5]]]]
