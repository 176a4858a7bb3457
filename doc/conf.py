"""Sphinx settings of the manual."""

import doctest
from pathlib import Path

import skpacbayes

project = "skpacbayes"
author = "The skpacbayes developers"
copyright = author
release = skpacbayes.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.doctest",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
html_theme = "furo"
html_title = "skpacbayes"

autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "download_all_examples": False,
    "write_computation_times": False,
    "within_subsection_order": "FileNameSortKey",
}

# Later pages use the loans of the first, whose opening two statements define them.
first_page = Path(__file__).with_name("quick_start.rst").read_text(encoding="utf-8")
doctest_global_setup = "".join(
    example.source for example in doctest.DocTestParser().get_examples(first_page)[:2]
)


def skip_generic_methods(app, what, name, obj, skip, options):
    """Leave out what every scikit-learn estimator and every dict has."""
    owner = getattr(obj, "__module__", None) or ""
    return skip or not (owner.startswith("skpacbayes") or isinstance(obj, property))


def setup(app):
    app.connect("autodoc-skip-member", skip_generic_methods)
