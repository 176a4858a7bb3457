"""Imports point downward, and public classes live where users can read them."""

import ast
import importlib
import inspect
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import skpacbayes

PACKAGE = Path(skpacbayes.__file__).parent
# A module may import from its own layer and from earlier ones. Those that are not
# listed, the families of estimators, stand in the place of "*".
LAYERS = [
    "stored",
    "_utils",
    "divergences bounds theory preprocessing",
    "certificate",
    "gibbs",
    "_audit",
    "base",
    "wrappers",
    "*",
    "reports",
    "pipeline plotting",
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
    if module == "skpacbayes.reports.report":  # its page asks for a picture, if wanted
        found.remove("skpacbayes.plotting.report_display")
    return found & SOURCES.keys()


def rank_of(module):
    return RANKS.get([*module.split("."), "plotting"][1], RANKS["*"])


def test_imports_point_downward():
    pairs = [(module, used) for module in SOURCES for used in imported_by(module)]
    assert ("skpacbayes.base.shared_fit", "skpacbayes.certificate.budget") in pairs
    assert [pair for pair in pairs if rank_of(pair[1]) > rank_of(pair[0])] == []


def test_no_imports_form_a_circle():
    graph = {module: imported_by(module) for module in SOURCES}
    assert set(TopologicalSorter(graph).static_order()) == SOURCES.keys()


def test_no_family_builds_a_certificate():
    issuers = {"skpacbayes.certificate.value", "skpacbayes.certificate._core"}
    families = [m for m in SOURCES if RANKS["wrappers"] <= rank_of(m) <= RANKS["*"]]
    assert "skpacbayes.vote.majority_vote" in families
    assert [module for module in families if imported_by(module) & issuers] == []


def test_no_two_files_or_classes_share_a_name():
    files = [path.stem.lstrip("_") for path in PACKAGE.rglob("*.py")]
    classes = [
        node.name.lstrip("_")
        for tree in SOURCES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
    ]
    repeated = [name for name, n in Counter(files + classes).items() if n > 1]
    assert repeated == ["init__"]


@pytest.mark.parametrize(
    "name", [m for m in SOURCES if m.count(".") < 2 and "._" not in m]
)
def test_the_source_of_a_public_class_can_be_read(name):
    module = importlib.import_module(name)
    for cls in filter(inspect.isclass, map(vars(module).get, module.__all__)):
        assert "._" not in cls.__module__
        assert f"class {cls.__name__}" in inspect.getsource(cls)
