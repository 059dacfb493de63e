"""The example in docs/generated-code.md runs as written."""

import re
import sys
from pathlib import Path

import torch

PAGE = Path(__file__).parents[2] / "docs" / "generated-code.md"


def test_a_module_trains_in_a_hand_written_loop(tmp_path, monkeypatch):
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    torch.manual_seed(0)
    names = {}
    exec(example, names)
    del sys.modules["coupon_model"]
    assert abs(names["effect"].item() - 0.2) < 0.03
    coupon, bought = names["coupon"].bool(), names["bought"]
    assert bought[coupon].mean() - bought[~coupon].mean() > 0.35
