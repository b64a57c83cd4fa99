"""Imports point one way, take nothing private from other libraries, and every public name explains itself."""

import ast
import graphlib
import importlib.util
import inspect
from pathlib import Path

import pytest

import deap_cluster

ROOT = Path(deap_cluster.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imports_of(name):
    """Every dotted name that the module imports, also inside functions and for type checking."""
    package = name if MODULES[name].name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(ast.parse(MODULES[name].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


def own_imports(name):
    found = {each if each in MODULES else each.rpartition(".")[0] for each in imports_of(name)}
    return found & MODULES.keys() - {"deap_cluster"}  # the top package imports on first use


def package_of(name):
    return name.split(".")[:2][-1]


def test_no_modules_and_no_packages_import_each_other_in_a_circle():
    modules = {name: own_imports(name) for name in MODULES}
    packages = {}
    for name, imported in modules.items():
        packages.setdefault(package_of(name), set()).update(
            set(map(package_of, imported)) - {package_of(name)}
        )
    for graph in (modules, packages):
        graphlib.TopologicalSorter(graph).prepare()
    assert "punn" not in packages["lgp"]
    assert "lgp" not in packages["punn"]


def test_nothing_private_is_imported():
    def is_private(name):
        parts = name.split(".")
        return parts[:2] == ["numba", "core"] or any(
            p.startswith("_") and not p.endswith("__") for p in parts
        )

    assert [(name, each) for name in MODULES for each in imports_of(name) if is_private(each)] == []


@pytest.mark.parametrize("name", deap_cluster.__all__)
def test_a_public_name_and_what_it_offers_have_docstrings(name):
    public = getattr(deap_cluster, name)
    members = getattr(public, "__all__", dir(public) if inspect.isclass(public) else ())
    offered = [getattr(public, each, None) for each in members if not each.startswith("_")]
    offered = [getattr(each, "fget", getattr(each, "func", each)) for each in offered]
    ours = [each for each in offered if str(getattr(each, "__module__", "")).startswith("deap_cluster")]
    assert [each for each in [public, *ours] if not inspect.getdoc(each)] == []
