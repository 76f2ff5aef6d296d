import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from trainers.models.dropout import drop


@given(st.floats(0.01, 0.9), st.integers(0, 2**32))
def test_dropout_zeroes_its_share_independently_and_scales_the_rest(rate, seed):
    torch.manual_seed(seed)
    output = drop(torch.ones(401, 499), torch.nn.Dropout(rate))
    zero = output == 0
    assert zero.float().mean() == pytest.approx(rate, abs=0.006)
    assert (zero[:, 1:] & zero[:, :-1]).float().mean() == pytest.approx(rate**2, abs=0.008)
    assert output[~zero].unique().item() == pytest.approx(1 / (1 - rate), rel=1e-3)


def test_bf16_drops_the_units_that_fp32_does():
    with torch.random.fork_rng():
        exact = drop(torch.ones(31, 33), torch.nn.Dropout(0.1))
    assert drop(torch.ones(31, 33, dtype=torch.bfloat16), torch.nn.Dropout(0.1)).equal(exact.bfloat16())


def test_torchs_random_state_decides_the_mask_and_evaluation_has_none():
    values, module, state = torch.ones(1000), torch.nn.Dropout(0.5), torch.get_rng_state()
    first, second = drop(values, module), drop(values, module)
    torch.set_rng_state(state)
    assert drop(values, module).equal(first)
    assert not second.equal(first)
    assert drop(values, module.eval()).equal(values)
