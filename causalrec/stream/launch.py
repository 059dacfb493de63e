"""What torchrun tells a process, which it can read without importing torch."""

import os


def is_one_of_several() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and os.environ["WORLD_SIZE"] != "1"


def leads() -> bool:
    return not is_one_of_several() or os.environ["RANK"] == "0"
