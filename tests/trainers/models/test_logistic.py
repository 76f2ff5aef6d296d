import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from trainers.models import logistic
from trainers.models.logistic import Logistic


def rows(classes):
    """Labels are odd numbers, of which the low ones are the commonest."""
    rng = np.random.default_rng(classes)
    features = sparse.random_array((600, 80), density=0.1, format="csr", dtype=np.float32, random_state=rng)
    logits = features @ rng.normal(size=(80, classes)) - np.linspace(0, 2, classes)
    return features, 2 * (logits + rng.gumbel(size=logits.shape)).argmax(axis=1) + 1


@pytest.mark.parametrize("c", [1, 25])
@pytest.mark.parametrize("classes", [2, 3, 20])
def test_it_finds_scikit_learns_probabilities(classes, c):
    features, labels = rows(classes)
    theirs = LogisticRegression(C=c, tol=1e-8, max_iter=5000).fit(features.astype(np.float64), labels)
    ours = Logistic(c, budget=1e12).fit(features, labels)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    assert ours.predict_proba(features) == pytest.approx(theirs.predict_proba(features), abs=0.02)


def test_a_small_budget_ends_it_early_and_a_second_fit_goes_on_from_there(monkeypatch):
    (features, labels), times, products = rows(3), logistic._times, []

    def counted(matrix, vectors):
        products[-1] += matrix.nnz * len(vectors)
        return times(matrix, vectors)

    def fit(budget, weights=None):
        products.append(0)
        return Logistic(25, budget, weights).fit(features, labels)

    monkeypatch.setattr(logistic, "_times", counted)
    first = fit(3e5)
    fits = [first, fit(3e5, first.weights), fit(1e12)]
    assert max(products[:2]) < 3e5 < products[2] / 2
    losses = [log_loss(labels, each.predict_proba(features)) for each in fits]
    assert np.log(3) > losses[0] > losses[1] > losses[2]


def test_it_stays_where_the_gradient_is_zero():
    same = sparse.csr_array(np.ones((2, 1), np.float32))
    assert Logistic(1, 1e9).fit(same, np.array([0, 1])).predict_proba(same).tolist() == [[0.5, 0.5]] * 2
