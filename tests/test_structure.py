"""Rules of the source that no linter checks."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODULES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes())
    for package in ("pipeline", "reports")
    for path in (ROOT / package).rglob("*.py")
}


def test_no_two_public_classes_share_a_name():
    names = Counter(node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


def test_only_the_command_line_imports_inside_a_function():
    def imports_late(tree):
        functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
        return any(isinstance(node, ast.Import | ast.ImportFrom) for each in functions for node in ast.walk(each))

    assert [name for name, tree in MODULES.items() if imports_late(tree) and "/cli/" not in name] == []
