"""Cornac's BPR. Its data set is built from arrays, which is much quicker than from its triples."""

import os

import cornac
import numpy as np

from timing.sides.factors import Clicks


def bpr() -> None:
    log = Clicks.read()
    pairs = log.matrix.tocoo()
    maps = ({name: n for n, name in enumerate(ids)} for ids in (log.users, log.items))
    data = cornac.data.Dataset(*pairs.shape, *maps, (pairs.row, pairs.col, pairs.data))
    threads = int(os.environ["OMP_NUM_THREADS"])
    model = cornac.models.BPR(k=64, max_iter=30, learning_rate=0.1, num_threads=threads).fit(data)
    users = np.column_stack([model.u_factors, np.ones(len(log.users), np.float32)])
    items = np.column_stack([model.i_factors, model.i_biases])
    np.savez("cornac-bpr.npz", user_factors=users, item_factors=items)
    log.save()
