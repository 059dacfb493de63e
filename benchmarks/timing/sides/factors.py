"""What the peers' factorisations share: the log as a matrix, and lists from two tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse

from timing.sides.quality import K, recall


@dataclass(frozen=True)
class Clicks:
    matrix: scipy.sparse.csr_matrix
    users: pd.Index
    items: pd.Index

    @classmethod
    def read(cls) -> "Clicks":
        log = pd.read_csv("log.csv", engine="pyarrow")
        (rows, users), (columns, items) = pd.factorize(log.user_id), pd.factorize(log.item_id)
        ones = np.ones(len(log), np.float32)
        return cls(scipy.sparse.csr_matrix((ones, (rows, columns))), users, items)

    def save(self) -> None:
        scipy.sparse.save_npz("seen.npz", self.matrix, compressed=False)
        np.savez("ids.npz", users=self.users.to_numpy(str), items=self.items.to_numpy(str))

    @classmethod
    def load(cls) -> "Clicks":
        ids = np.load("ids.npz")
        return cls(scipy.sparse.load_npz("seen.npz"), *map(pd.Index, (ids["users"], ids["items"])))

    def frame(self, users: np.ndarray, top: np.ndarray) -> pd.DataFrame:
        """Lists from each user's code and row of item codes."""
        return pd.DataFrame(
            {
                "user_id": pd.Categorical.from_codes(users.repeat(K), self.users),
                "item_id": pd.Categorical.from_codes(top.ravel(), self.items),
                "rank": np.tile(np.arange(1, K + 1), len(users)),
            }
        )

    def lists(self, users: np.ndarray, items: np.ndarray, wanted: pd.DataFrame) -> pd.DataFrame:
        """The best unseen items by these factors, for the known users of `wanted`."""
        codes = np.flatnonzero(self.users.isin(wanted.user_id))
        scores = -(users[codes] @ items.T)
        scores[self.matrix[codes].nonzero()] = np.inf
        top = np.argpartition(scores, K)[:, :K]
        order = np.take_along_axis(scores, top, 1).argsort()
        return self.frame(codes, np.take_along_axis(top, order, 1))


def recall_of_saved(saved: str) -> float:
    found, test = np.load(f"{saved}.npz"), pd.read_csv("test.csv")
    return recall(Clicks.load().lists(found["user_factors"], found["item_factors"], test), test)


def asking_users() -> list[str]:
    return list(pd.read_csv("log.csv", nrows=300).user_id)
