import numpy as np

from foldwise.search.trials import score_table, with_estimates
from tests.finished import made_up


def test_a_missing_score_is_estimated_from_how_the_others_fared_on_its_split():
    scores = [[5, 7, 2, None], [6, 4, None, None], [1, 3, 0, None], [9, None, None, None]]
    estimated = score_table(with_estimates([made_up(row) for row in scores], common=[0, 1]))
    np.testing.assert_array_equal(estimated[:3], [[5, 7, 2], [6, 4, 2], [1, 3, 0]])
    assert np.isnan(estimated[3].mean())
