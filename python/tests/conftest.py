import numpy as np
import pytest


@pytest.fixture(autouse=True)
def seeded():
    """A model with no `random_state` draws from NumPy's global generator."""
    np.random.seed(0)
