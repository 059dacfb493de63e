"""Where the grammar and the shipped graphs live."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries both folders inside the package; a checkout keeps them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent

GRAMMARS = _ROOT / "grammars"
GRAPHS = _ROOT / "graphs"


def shipped_graphs() -> dict[str, Path]:
    """Each shipped graph's file by name. Its folder names the kind of bias."""
    return {path.stem: path for path in sorted(GRAPHS.glob("*/*.cgraph"))}
