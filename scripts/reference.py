"""Write docs/reference.md from the public signatures and docstrings: python scripts/reference.py"""

import ast
import inspect
import subprocess
import sys
import textwrap
from pathlib import Path

import geogen

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
OPENING = """# Python reference

Everything that `geogen` exports. [Python and scripts](python.md) has examples.
A keyword means what its option does in `geogen COMMAND --help`.
This page is written from the docstrings, by `scripts/reference.py`.
"""


def page() -> str:
    exported = {name: getattr(geogen, name) for name in geogen.__all__}
    sections: dict[str, list[str]] = {"Functions": [], "Results": [], "Errors": []}
    for name, value in exported.items():
        [node] = ast.parse(textwrap.dedent(inspect.getsource(value))).body
        kind = "Functions" if inspect.isfunction(value) else "Results"
        kind = "Errors" if isinstance(value, type) and issubclass(value, Exception) else kind
        if not (docstring := ast.get_docstring(node)):
            raise ValueError(f"geogen.{name} has no docstring.")
        sections[kind].append(f"### {name}\n\n{docstring}\n\n```python\n{outline(node)}```\n")
    parts = [part for title, entries in sections.items() for part in (f"## {title}\n", *entries)]
    return "\n".join([OPENING, *parts])


def outline(node: ast.stmt) -> str:
    """A definition with only its public parts, and no code."""
    command = [sys.executable, "-m", "ruff", "format", "--line-length=110", "--stdin-filename=outline.pyi"]
    source = ast.unparse(without_code(node, keep_docstring=False)).replace("lazy.", "")
    return subprocess.run(command, input=source, capture_output=True, encoding="utf-8", check=True).stdout


def without_code(node: ast.stmt, keep_docstring: bool = True) -> ast.stmt:
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node
    has_docstring = ast.get_docstring(node) is not None
    body = node.body[: has_docstring and keep_docstring]
    if isinstance(node, ast.ClassDef):
        shown = True
        for member in node.body[has_docstring:]:
            if not isinstance(member, ast.Expr):  # a field's docstring shares its fate
                name = member.target.id if isinstance(member, ast.AnnAssign) else getattr(member, "name", "_")
                shown = not name.startswith("_")
            body += [without_code(member)] if shown else []
    node.body = body or [ast.Expr(ast.Constant(...))]
    return node


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
