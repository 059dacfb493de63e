import numpy as np
import pandas as pd
import pytest

import causalrec

SECONDS = 1_700_000_000 + 43_200 * np.arange(40)
FORMS = {
    "seconds": SECONDS,
    "milliseconds": SECONDS * 1000,
    "text": pd.to_datetime(SECONDS, unit="s").astype(str),
    "days": SECONDS / 86_400 + 25_569,
}


@pytest.mark.parametrize("logged", FORMS)
def test_an_expression_reads_later_times_in_the_unit_of_the_log(logged, tmp_path):
    graph = causalrec.parse("""observed B from bucket(timestamp, 4); outcome Y from y
        observed S from (timestamp - min(timestamp)) / (max(timestamp) - min(timestamp))
        B, S -> Y; serve E[Y | B, S]; query share = S""")
    log = pd.DataFrame({"timestamp": FORMS[logged], "y": np.arange(40) // 10 % 2})
    graph.fit(log, trials=1, settings={"epochs": 5}).save(tmp_path / "run")
    model = causalrec.load_run(tmp_path / "run")
    expected = model.predict(log).score.tolist()
    for times in FORMS.values():
        rows = pd.DataFrame({"timestamp": times})
        assert model.predict(rows, "share").score.tolist() == pytest.approx(np.arange(40) / 39)
        assert model.predict(rows).score.tolist() == pytest.approx(expected, abs=1e-5)
