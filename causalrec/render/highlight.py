"""Source text that is a plain `str` everywhere, and shows itself highlighted in a notebook."""

from typing import Any

from causalrec.render.style import INK


class Code(str):
    def lexer(self) -> Any:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        """Styles are inline, with their own paper, since the page may be light or dark."""
        from pygments import highlight
        from pygments.formatters import HtmlFormatter

        spans = highlight(self, self.lexer(), HtmlFormatter(nowrap=True, noclasses=True))
        look = f"background:#f8f8f8;color:{INK};padding:.7em;overflow-x:auto;white-space:pre"
        return f'<pre style="{look}">{spans}</pre>'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class PythonCode(Code):
    def lexer(self) -> Any:
        from pygments.lexers import PythonLexer

        return PythonLexer()


class GraphCode(Code):
    def lexer(self) -> Any:
        from causalrec.interop.lexer import CgraphLexer

        return CgraphLexer()
