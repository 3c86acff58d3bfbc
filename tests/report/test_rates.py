import numpy as np
import pytest
from scipy.stats import chi2_contingency, norm

from textclf_spark.report.cards.corpus import isoclines
from textclf_spark.selection.term_scores import SCORES


def points(score, level):
    """(outside, inside) above the diagonal and below it, for a class of 200 among 1,000."""
    sides = isoclines(SCORES[score], np.array([[level]]), np.array([200.0]), 1000)[0, 0]
    return [side[~np.isnan(side[:, 0])] for side in sides]


def test_chi2_is_level_along_its_isocline():
    above, below = points("chi2", 50)
    assert min(len(above), len(below)) > 20
    assert (above[:, 1] > above[:, 0]).all()
    assert (below[:, 1] < below[:, 0]).all()
    for outside, inside in [*above, *below]:
        table = [[200 * inside, 200 * (1 - inside)], [800 * outside, 800 * (1 - outside)]]
        assert chi2_contingency(table, correction=False)[0] == pytest.approx(50, rel=1e-3)


def test_bns_isoclines_are_formans():
    both = np.concatenate(points("bns", 1))
    both = both[((both > 0.001) & (both < 0.999)).all(axis=1)]
    assert len(both) > 20
    assert np.abs(np.diff(norm.ppf(both))) == pytest.approx(1, abs=1e-3)


def test_a_one_sided_score_has_no_line_below_the_diagonal():
    above, below = points("odds_ratio", 5)
    assert len(above) > 20
    assert len(below) == 0
