"""The lines of Python source without comments, and without the literals that could be secrets.

No other language is read: a mere lexer can lose its place, and then takes a password for a name.
"""

import ast
import re

from aiops.core.redaction.settings import WITHHELD, Statement, is_plain

_KEY = re.compile(r"[a-z_]{1,30}|[A-Z_]{1,30}")
_SEPARATOR = re.compile(r"[ :/,._-]?")
# As far as its table.
_STATEMENT = re.compile(
    r"(SELECT [a-z_, .*]{1,60} FROM|INSERT INTO|UPDATE|DELETE FROM|LOCK TABLES?) [a-z_.]{1,40}\b"
)


def code_lines(text: str) -> list[Statement] | None:
    """None if it does not parse. Redact each line too: a short number may be a PIN."""
    try:
        tree = _WithoutDocstrings().visit(ast.parse(text))
        written = ast.unparse(tree).split("\n")
        shown = ast.unparse(_WithoutLiterals().visit(tree)).split("\n")
        pairs = list(zip(written, shown, strict=True))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return [Statement(whole.strip(), safe.strip()) for whole, safe in pairs if whole]


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


class _WithoutLiterals(ast.NodeTransformer):
    def __init__(self) -> None:
        self.keys: set[ast.expr | None] = set()

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        self.keys.update(node.keys)
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.keys.add(node.slice)
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        if not isinstance(value := node.value, str):
            return node if value is ... or is_plain(repr(value)) else ast.Constant(WITHHELD)
        if _SEPARATOR.fullmatch(value) or (node in self.keys and _KEY.fullmatch(value)):
            return node
        start = _STATEMENT.match(value.strip())
        return ast.Constant(f"{start[0]} {WITHHELD}" if start else WITHHELD)
