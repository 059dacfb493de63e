import random

import numpy as np
import pytest

import causalrec

COLUMNS = ("{}", "{} > 2", "bucket({}, 3)", "category({})", "{0}_1, {0}_2", "position({})")
DERIVED = ("popularity(I)", "popularity(U, over=time)", "history(U)", "history(I, kind)")
QUERIES = (
    "E[Y | do({})]",
    "E[Y | {}]",
    "E[score(Y) | do({}), {}]",
    "TE({} -> Y)",
    "NDE({}, {} -> Y)",
    "NIE({} -> Y)",
)


def random_graph(seed):
    chance = random.Random(seed)
    ids = chance.choice([["U", "I"], ["U", "I"], ["I"], []])
    has_pairs = len(ids) == 2
    lines = ["user U from user_id"] * ("U" in ids) + ["item I from item_id"] * ("I" in ids)
    for name in "ABC":
        column = chance.choice(COLUMNS + DERIVED * has_pairs).format(f"{name}_column")
        lines.append(f"observed {name} from {column}")
    outcome = chance.choice(["click", "a / b"] + ["logged(U, I)"] * has_pairs)
    lines += ["latent H", f"outcome Y from {outcome}"]
    order = [*chance.sample([*ids, *"ABCH"], len(ids) + 4), "Y"]
    if chance.random() < 0.3:
        lines.append("selection O")
        order.append("O")
    lines += [
        f"{a} -> {b}" for n, a in enumerate(order) for b in order[n + 1 :] if chance.random() < 0.4
    ]
    asked = chance.sample([*ids, *"ABC"], 2)
    return "\n".join([*lines, f"serve {chance.choice(QUERIES).format(*asked)}"])


@pytest.mark.parametrize("seed", range(40))
def test_any_graph_can_be_simulated(seed):
    drawn = causalrec.parse(random_graph(seed)).simulate(200)
    assert len(drawn.log) > 100 and np.isfinite(drawn.test["truth"]).all()
    assert set(drawn.log) <= set(drawn.test)
