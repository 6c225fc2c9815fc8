"""Rules of the source that import-linter cannot hold."""

import ast
from collections import Counter
from pathlib import Path

import whenfit


def test_no_class_name_is_used_twice():
    trees = (ast.parse(path.read_bytes()) for path in Path(whenfit.__file__).parent.rglob("*.py"))
    names = Counter(node.name.lstrip("_") for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, many in names.items() if many > 1] == []
