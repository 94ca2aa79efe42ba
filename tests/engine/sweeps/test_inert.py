import pytest
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from foldwise.engine.sweeps.inert import inert
from tests.oracle import assert_like_stock, fits_per_split, grid_of, rows, splits_of, work_of

OTHER = {
    "gamma": 7,
    "degree": 5,
    "p": 3,
    "leaf_size": 2,
    "max_fun": 1,
    "learning_rate": "invscaling",
}
OTHER["nesterovs_momentum"] = False


@pytest.mark.parametrize(
    "model",
    [
        *(SVC(kernel=kernel) for kernel in ("linear", "rbf", "sigmoid")),
        *(MLPClassifier(3, solver=s, max_iter=5, random_state=0) for s in ("adam", "sgd", "lbfgs")),
        KNeighborsClassifier(metric="manhattan", algorithm="brute"),
        SGDClassifier(random_state=0),
    ],
    ids=repr,
)
def test_unread_parameters_make_the_same_model(model):
    names = inert(type(model).__name__, model.get_params())
    candidates = grid_of([{}, *({name: [OTHER.get(name, 0.6)]} for name in names)])
    work = work_of(model, *rows(), ["roc_auc"])
    assert len(candidates) > 1
    assert fits_per_split(work, candidates, type(model)) == 1
    assert_like_stock(work, candidates, splits_of(work)[:1])


def test_an_invalid_value_fails_even_where_it_is_unread():
    cells = assert_like_stock(work_of(SVC(kernel="linear"), *rows()), grid_of({"gamma": [1, -1]}))
    assert "gamma" in cells[1][0].error
