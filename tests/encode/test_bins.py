import numpy as np

from causalrec.encode.statistics import Bins


def test_few_values_each_have_a_bin_however_rare():
    ratings = np.array([1.0, 2, 3, *[4] * 50, *[5] * 50, np.nan])
    assert Bins.learn(ratings, 5).place(np.arange(1.0, 6)).tolist() == [0, 1, 2, 3, 4]
