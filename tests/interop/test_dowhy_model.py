import numpy as np
import pandas as pd
import pytest

from causalrec import DataError, UsageError, load, parse

GRAPH = """
observed C from age, region; observed X from arm; latent H; outcome Y from spent / 10
C -> X, Y;  X, H -> Y;  serve TE(X -> Y)
"""


def log(rows=4000):
    chance = np.random.default_rng(0)
    age, region = chance.normal(size=rows), chance.integers(3, size=rows)
    treated = age + (region == 1) + chance.normal(size=rows) > 0
    spent = 10 * (2 * treated + age + 3 * (region == 1) + chance.normal(0, 0.3, rows))
    arm, regions = np.where(treated, "coupon", "none"), np.array(list("nsw"))[region]
    # A column that shares a latent's name must not make it observed.
    return pd.DataFrame({"age": age, "region": regions, "arm": arm, "spent": spent, "H": age})


@pytest.mark.parametrize(("reference", "effect"), [('reference X = "none"', 2), ("", -2)])
def test_dowhy_estimates_a_known_effect(reference, effect, recwarn):
    model = parse(GRAPH + reference).to_dowhy(log())
    assert [str(each.message) for each in recwarn if each.category is UserWarning] == []
    estimand = model.identify_effect()
    assert set(estimand.get_backdoor_variables()) == {"C", "C.region"}
    estimate = model.estimate_effect(estimand, method_name="backdoor.linear_regression")
    assert estimate.value == pytest.approx(effect, abs=0.05)


def test_a_double_arrow_reaches_dowhy_as_a_hidden_cause():
    assert (
        parse(GRAPH + "X <-> Y").to_dowhy(log(200)).identify_effect().estimands["backdoor"] is None
    )


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda: load("popularity"), "one total effect"),
        (lambda: load("exmf"), "A to be one measured quantity"),
        (lambda: parse(GRAPH + "selection O; Y -> O"), "selected sample"),
        (lambda: parse(GRAPH.replace("from arm", "from region")), "category of two values"),
    ],
)
def test_what_dowhy_would_get_wrong_is_refused(graph, message):
    with pytest.raises((UsageError, DataError), match=message):
        graph().to_dowhy(log(200))


def test_a_user_with_joined_features_is_one_category():
    rows = log(200).assign(user_id=np.arange(200) % 5)
    users = pd.DataFrame({"user_id": range(5), "city": list("aabbc")})
    graph = parse(GRAPH + "user U from user_id; U -> X, Y")
    model = graph.to_dowhy(rows, join=users)
    assert "U" in model.identify_effect().get_backdoor_variables()
    assert model._data.U.nunique() == 5
