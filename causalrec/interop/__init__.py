"""Other tools' graphs, and a lexer for ours. Every format is read and written by way of networkx.

Nothing is imported here, since Pygments loads the lexer in programs that never use it.
"""
