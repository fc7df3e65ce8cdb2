"""Sphinx's settings. Build with `sphinx-build -W docs build/html`."""

import numbaops

project = "numbaops"
release = numbaops.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
default_role = "code"
myst_heading_anchors = 3
autodoc_default_options = {"members": True}
# Signatures are NumPy's, and read best without their unions spelled out.
autodoc_typehints = "none"
