import pytest
import torch
from torch import nn

from unmurk.optimization.muon import Muon, orthogonalised


def moved(optimizer, start, gradients, **arguments):
    parameter = nn.Parameter(start.clone())
    optimizer = optimizer([parameter], lr=0.01, weight_decay=0.1, **arguments)
    for gradient in gradients:
        parameter.grad = gradient.clone()
        optimizer.step()
    return parameter.detach() - start


@pytest.mark.parametrize("shape", [(12, 40), (40, 12), (16, 16)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_their_values(shape):
    matrix = torch.randn(shape, dtype=torch.float64)
    left, values, right = torch.linalg.svd(matrix, full_matrices=False)
    values = values / values.norm()
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    torch.testing.assert_close(orthogonalised(matrix[None])[0], left * values @ right)
    assert 0.6 < values.median() < 1.2


def test_a_convolution_steps_as_torchs_muon_steps_its_matrix():
    start, *gradients = torch.randn(6, 16, 8, 3, 3)
    ours = moved(Muon, start.contiguous(memory_format=torch.channels_last), gradients)
    flat = [gradient.flatten(1) for gradient in gradients]
    theirs = moved(torch.optim.Muon, start.flatten(1), flat, adjust_lr_fn="match_rms_adamw")
    assert (ours.flatten(1) - theirs).norm() < 0.02 * theirs.norm()  # theirs works in bfloat16


@pytest.mark.parametrize("shape", [(20,), (16, 1, 3, 3), (3, 16, 3, 3)])
def test_other_parameters_step_as_with_adamw(shape):
    start, *gradients = torch.randn(6, *shape)
    expected = moved(torch.optim.AdamW, start, gradients, betas=(0.9, 0.99))
    torch.testing.assert_close(moved(Muon, start, gradients), expected)
