"""Calls one function of this package with JSON arguments, and writes its result to report.json."""

import json
import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    result = getattr(import_module(f"timing.sides.{module}"), function)(**json.loads(sys.argv[2]))
    Path("report.json").write_text(json.dumps(result))
