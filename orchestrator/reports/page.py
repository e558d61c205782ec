"""A view as one HTML file that needs nothing else."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from orchestrator.errors import InputError, RunError
from orchestrator.figures import MISSING, sentence_case
from orchestrator.files import replacing
from orchestrator.reports.blocks import View
from orchestrator.reports.chart_json import Packer
from orchestrator.version import VERSION

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("formats", "ticks", "marks", "zoom", "charts", "tips", "tables", "page")


def write_page(path: Path, view: View) -> None:
    html = render_page(view)
    try:
        with replacing(path) as scratch:
            # A file's name need not be valid Unicode.
            scratch.write_text(html, "utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def render_page(view: View) -> str:
    return template("page.html.jinja").render(
        view=view,
        sections=view.sections_in("page"),
        packer=Packer(),
        version=VERSION,
        style=_trusted(_ASSETS / "page.css"),
        scripts=map(_trusted, [*_bokeh_files(), *(_ASSETS / f"{it}.js" for it in _SCRIPTS)]),
    )


def template(name: str) -> Template:
    return _environment().get_template(name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # Optimising takes longer than the one rendering that it would speed up.
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["typeset"] = _typeset
    environment.filters["sentence_case"] = sentence_case
    return environment


def _typeset(figure: str) -> str:
    return "\N{EN DASH}" if figure == MISSING else figure.replace("-", "\N{MINUS SIGN}")


def _trusted(path: Path) -> Markup:
    return Markup(path.read_text("utf-8"))


def _bokeh_files() -> list[Path]:
    """Found without importing Bokeh, which would take longer than all the rest."""
    spec = find_spec("bokeh")
    if spec is None or spec.origin is None:
        raise RunError("the report's charts need Bokeh; install it with `pip install bokeh`")
    folder = Path(spec.origin).parent / "server" / "static" / "js"
    return [folder / "bokeh.min.js", folder / "bokeh-api.min.js"]
