import numpy as np
import pytest
from scipy.special import digamma
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from gfsbench.selection.mutual_information import estimate_mutual_information


@pytest.mark.parametrize("seed", range(6))
def test_discrete_estimator_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2 + seed, size=200)
    x = rng.normal(size=(200, 5)) + labels[:, None] * rng.random(5)
    expected = mutual_info_classif(x, labels, random_state=0)
    np.testing.assert_allclose(estimate_mutual_information(x, labels), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_continuous_estimator_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    y = 1e4 * rng.lognormal(size=300)
    x = rng.normal(size=(300, 5)) + np.log(y)[:, None] * rng.random(5)
    expected = mutual_info_regression(x, y, random_state=0)
    assert expected.max() > 0.1
    np.testing.assert_allclose(estimate_mutual_information(x, y), expected, atol=1e-9)


def test_continuous_estimator_handles_ties_and_constants():
    """The tie-breaking noise differs from scikit-learn's, so the scores agree only roughly."""
    rng = np.random.default_rng(0)
    y = rng.poisson(2, size=3000).astype(float)
    x = np.column_stack([y + rng.integers(3, size=3000), y > 1, np.full(3000, 0.1)])
    scores = estimate_mutual_information(x, y)
    expected = mutual_info_regression(x[:, :2], y, random_state=0)
    np.testing.assert_allclose(scores[:2], expected, atol=0.05)
    assert scores[2] == 0
    assert estimate_mutual_information(x, np.ones(3000)).tolist() == [0, 0, 0]
    assert estimate_mutual_information(x[:3], y[:3]).tolist() == [0, 0, 0]


def test_discrete_estimator_matches_definition_on_tiny_classes():
    """scikit-learn is no oracle here: rounding in its distances can add one neighbour."""
    labels = np.repeat(np.arange(5), [40, 4, 3, 2, 1])
    x = np.random.default_rng(0).normal(size=50) + 2 * labels
    terms = []
    for value, label in zip(x[:49], labels[:49], strict=True):  # excludes the singleton class
        distances = np.sort(abs(x[labels == label] - value))
        k = min(3, len(distances) - 1)
        terms.append(
            digamma(k)
            - digamma(len(distances))
            - digamma((abs(x[:49] - value) < distances[k]).sum())
        )
    assert estimate_mutual_information(x[:, None], labels)[0] == pytest.approx(
        digamma(49) + np.mean(terms)
    )
