"""The printouts of random models give PyTorch's shapes, parameter counts and values."""

import pytest

pytest.importorskip("torch")

from typed_models import assert_agrees_with_pytorch


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(200))
def test_a_random_sequential(seed):
    assert_agrees_with_pytorch(seed)
