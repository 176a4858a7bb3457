"""Imports point downward, and public classes live where users can read them."""

import ast
import importlib
import inspect
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import skpacbayes

PACKAGE = Path(skpacbayes.__file__).parent
# A module may import from its own layer and from earlier ones. Those that are not
# listed, such as the public estimators, stand in the place of "*".
LAYERS = [
    "_utils",
    "divergences bounds theory",
    "certificate",
    "gibbs",
    "_image_kernels preprocessing",
    "_audit",
    "_tree_kernels tree voters relabelling",
    "_learners",
    "base",
    "*",
    "plotting",
]
RANKS = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    ): ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def imported_by(module):
    """Return the modules of the package that one names, inside functions too."""
    found = set()
    for node in ast.walk(SOURCES[module]):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found.update(name if name in SOURCES else node.module for name in names)
    return found & SOURCES.keys()


def rank_of(module):
    return RANKS.get([*module.split("."), "*"][1], RANKS["*"])


def test_imports_point_downward():
    pairs = [(module, used) for module in SOURCES for used in imported_by(module)]
    assert ("skpacbayes.base", "skpacbayes.certificate.budget") in pairs
    assert [pair for pair in pairs if rank_of(pair[1]) > rank_of(pair[0])] == []


def test_no_imports_form_a_circle():
    graph = {module: imported_by(module) for module in SOURCES}
    assert set(TopologicalSorter(graph).static_order()) == SOURCES.keys()


def test_no_learner_builds_a_certificate():
    issuers = {"skpacbayes.certificate.value", "skpacbayes.certificate._core"}
    learners = [module for module in SOURCES if "._learners." in module]
    assert learners
    assert [module for module in learners if imported_by(module) & issuers] == []


@pytest.mark.parametrize("name", ["", ".base", ".certificate", ".gibbs", ".plotting"])
def test_the_source_of_a_public_class_can_be_read(name):
    module = importlib.import_module(f"skpacbayes{name}")
    classes = list(filter(inspect.isclass, map(vars(module).get, module.__all__)))
    assert classes
    for cls in classes:
        assert "._" not in cls.__module__
        assert f"class {cls.__name__}" in inspect.getsource(cls)
