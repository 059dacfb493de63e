"""Python names for the user's names. No other text from a graph becomes an identifier."""

import keyword
import re
import unicodedata
from collections.abc import Iterable

MODULE_ATTRIBUTES = frozenset(
    """add_module apply bfloat16 buffers call_super_init children compile constant cpu cuda
    double dump_patches epoch eval extra_repr float forward get_buffer get_extra_state
    get_parameter get_submodule half ipu load_state_dict modules mtia named_buffers
    named_children named_modules named_parameters parameters past register_backward_hook
    register_buffer register_forward_hook register_forward_pre_hook register_full_backward_hook
    register_full_backward_pre_hook register_load_state_dict_post_hook
    register_load_state_dict_pre_hook register_module register_parameter
    register_state_dict_post_hook register_state_dict_pre_hook requires_grad_ set_extra_state
    set_submodule share_memory sizes smart_apply state_dict strength supply take_snapshot to
    to_empty train training type unseen xpu zero_grad
    estimates guide mean_weights model posterior prior using""".split()
)
MODULE_GLOBALS = frozenset(
    """self torch nn layers super len float int list dim l
    bayesian dist poutine pyro total_rows""".split()
)


class Namer:
    """Hands out distinct lower-case identifiers."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = {*reserved, *keyword.kwlist}

    def fresh(self, wish: str, *qualifiers: str) -> str:
        """The wish if it is free, else the wish with a qualifier, else with a number."""
        base = identifier(wish)
        options = [base, *(identifier(f"{base}_{word}") for word in qualifiers)]
        name = next((option for option in options if option not in self._taken), None)
        number = 2
        while name is None or name in self._taken:
            name, number = f"{base}_{number}", number + 1
        self._taken.add(name)
        return name


def identifier(text: str) -> str:
    # Python compares identifiers after NFKC, so names that differ before it may collide after.
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", text)
    words = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", words).lower())
    kept = "".join(letter if f"a{letter}".isidentifier() else "_" for letter in words)
    name = re.sub("_+", "_", kept).strip("_")
    return name if name.isidentifier() else f"x_{name}".rstrip("_")
