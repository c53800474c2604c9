"""What the book's site adds to Jupyter Book: a Sphinx extension, named in ``_config.yml``."""

from sphinx.application import Sphinx

from . import buttons, downloads, explorers, functions, sources


def skip_routing(app: Sphinx, kind: str, name: str, *details: object) -> bool | None:
    """Leave out the ``set_*_request`` methods that scikit-learn adds to an estimator."""
    return True if name.startswith("set_") and name.endswith("_request") else None


def drop_thebe(app: Sphinx, page: str, template: str, context: dict, doctree: object) -> None:
    """Jupyter Book adds Thebe's scripts twice, which is an error, and the book does not use it."""
    scripts = context["script_files"]
    scripts[:] = [js for js in scripts if "thebe" not in f"{js.filename} {js.attributes}"]


def setup(app: Sphinx) -> dict[str, bool]:
    """Connect each part to the build."""
    app.connect("config-inited", buttons.configure)
    app.connect("html-page-context", buttons.amend, priority=buttons.AFTER_THE_THEME)
    app.connect("html-page-context", drop_thebe)
    app.connect("autodoc-skip-member", skip_routing)
    app.connect("doctree-read", sources.name_as_defined, priority=sources.BEFORE_VIEWCODE)
    app.connect("doctree-resolved", functions.list_at_the_end)
    app.connect("build-finished", downloads.write)
    app.add_role("site-file", downloads.Link())
    app.add_directive("explorer", explorers.Directive)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
