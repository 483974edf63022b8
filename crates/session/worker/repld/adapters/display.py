"""Shows a value as a notebook would, by IPython's display protocol.

The agent gets an image where there is one, and otherwise text. HTML is kept with its place in the
output, for the dashboard and for export.
"""

from __future__ import annotations

import binascii
import functools
import itertools
import os
import re
import sys
from typing import Any

from repld.core import cells, streams, tasks, wire

_METHODS = {
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "image/svg+xml": "_repr_svg_",
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "application/json": "_repr_json_",
}
_MOST_HTML = 4 << 20
_MOST_COLUMNS = 100
# What `object` and IPython's own classes give, which says nothing.
_EMPTY_REPR = re.compile(r"<[\w.<>]+( object)?( at 0x[0-9a-f]+)?>")

_tags = itertools.count(1)

Bundle = dict[str, Any]


def display(*objects: object, raw: bool = False, **options: object) -> None:
    """Shows each object as a notebook would: a figure or picture as an image, the rest as text."""
    for value in objects:
        if raw and isinstance(value, dict):
            _present_bundle(value, "")
        elif type(value) is str:
            send_text(value)
        else:
            present(value)


def present(value: Any) -> None:
    kind = type(value)
    if not cells.has_rich_form(value):
        return send_text(repr(value), kind=streams.REPR)
    if kind.__module__.startswith(("plotly.", "altair.")):
        from repld.adapters import charts

        if charts.is_chart(value):
            return charts.present(value)
    if send_if_picture(value):
        return
    # Such a method draws by calling IPython's `display`, which we have made ours.
    if hasattr(kind, "_ipython_display_") and "IPython" in sys.modules:
        value._ipython_display_()
        return
    is_repr = not hasattr(kind, "_repr_pretty_")
    _present_bundle(_bundle_of(value), _plain_text(value), is_repr)


def send_if_picture(value: Any) -> bool:
    if "matplotlib.figure" in sys.modules:
        from repld.adapters import figures

        if figures.send_if_figure(value):
            return True
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(value, pillow.Image):
        from repld.adapters import pictures

        value = pictures.fit_for_png(value)
    png = _call(value, "_repr_png_")
    if png:
        send_png(png)
    return bool(png)


def _call(value: object, method: str, **arguments: object) -> Any:
    if not callable(getattr(type(value), method, None)):
        return None
    try:
        data = getattr(value, method)(**arguments)
    except NotImplementedError:
        return None
    except Exception as error:
        # As in a notebook, the other forms are still shown.
        streams.emit_block(tasks.current(), f"[{method} raised {error!r}]")
        return None
    has_metadata = isinstance(data, tuple) and len(data) == 2
    return data[0] if has_metadata else data


def _bundle_of(value: object) -> Bundle:
    bundle = dict(_call(value, "_repr_mimebundle_", include=None, exclude=None) or {})
    for mime, method in _METHODS.items():
        is_untried = mime not in bundle and mime != "image/png"
        # Only the better of two forms of text is needed, and pandas takes long over LaTeX.
        is_needless = mime == "text/latex" and "text/html" in bundle
        if is_untried and not is_needless and (data := _call(value, method)):
            bundle[mime] = data
    return bundle


def _plain_text(value: Any) -> str:
    if hasattr(type(value), "_repr_pretty_"):
        from repld.adapters import pretty

        try:
            return pretty.text_of(value)
        except Exception as error:
            streams.emit_block(tasks.current(), f"[_repr_pretty_ raised {error!r}]")
    return repr(value)


def _present_bundle(bundle: Bundle, plain: str, is_repr: bool = False) -> None:
    """`is_repr` says whether `plain` is the value's `repr`."""
    html = str(bundle.get("text/html") or "")
    png = bundle.get("image/png")
    no_picture = ""
    if not png and (bundle.get("image/jpeg") or bundle.get("image/svg+xml")):
        from repld.adapters import pictures

        png, no_picture = pictures.converted(bundle)
        html = html or ("" if png else pictures.svg_of(bundle))
    if png:
        return send_png(png, html)
    text = _best_text(bundle, str(bundle.get("text/plain", plain)))
    text = "\n".join(filter(None, [text, no_picture]))
    if text:
        send_text(text, html, streams.REPR if is_repr and text == plain else streams.RENDERING)


def _best_text(bundle: Bundle, plain: str) -> str:
    if markdown := bundle.get("text/markdown"):
        return str(markdown)
    if plain and not _EMPTY_REPR.fullmatch(plain):
        return plain
    if html := bundle.get("text/html"):
        from repld.adapters import html_text

        return html_text.of(str(html)) or "[HTML with no text; `repld export` keeps it]"
    if latex := bundle.get("text/latex"):
        return str(latex)
    if "application/json" in bundle:
        import json

        return json.dumps(bundle["application/json"], ensure_ascii=False, default=str)
    return "" if bundle.keys() & {"image/jpeg", "image/svg+xml"} else plain


def send_text(text: str, html: str = "", kind: bytes = streams.RENDERING) -> None:
    """People are shown `html` in its place."""
    tag = next(_tags)
    streams.emit_block(tasks.current(), text, kind, tag)
    _send_html(html, tag)


def send_png(png: bytes | str, html: str = "") -> None:
    """As bytes, or as Base64. `html` is another form of the same value."""
    if isinstance(png, str):
        encoded = "".join(png.split())
    else:
        encoded = binascii.b2a_base64(png, newline=False).decode()
    tag = next(_tags)
    streams.begin_block(tasks.current(), streams.RENDERING, 0, tag)
    wire.send("image", task=tasks.current().number, png=encoded, tag=tag)
    _send_html(html, tag)


def _send_html(html: str, tag: int) -> None:
    # Past the limit, people see the text or the image, as the agent does.
    if 0 < len(html) <= _MOST_HTML:
        wire.send("html", task=tasks.current().number, html=html, tag=tag)


def adapt_ipython_core_display_functions(module: Any) -> None:
    """With no shell of IPython's to show them, these print a `repr`."""
    theirs = module.display
    their_publish = module.publish_display_data

    def has_shell() -> bool:
        shells = sys.modules.get("IPython.core.interactiveshell")
        return bool(shells and shells.InteractiveShell.initialized())

    @functools.wraps(theirs)
    def display_here(*objects: object, **options: Any) -> Any:
        if has_shell():
            return theirs(*objects, **options)
        display(*objects, raw=bool(options.get("raw")))
        identity = options.get("display_id")
        is_new_handle = identity and not options.get("update")
        return (
            module.DisplayHandle(None if identity is True else identity) if is_new_handle else None
        )

    @functools.wraps(their_publish)
    def publish_here(data: Bundle, *args: Any, **kwargs: Any) -> Any:
        return their_publish(data, *args, **kwargs) if has_shell() else display(data, raw=True)

    module.display = display_here
    module.publish_display_data = publish_here


def adapt_pandas(module: Any) -> None:
    """pandas takes us for a terminal of 80 columns, and would leave out most of a frame."""
    module.set_option("display.max_columns", _MOST_COLUMNS)
    module.set_option("display.expand_frame_repr", False)
    tasks.current().record(widened="pandas")


def adapt_polars(module: Any) -> None:
    """Likewise. Its options are environment variables, so they are set only for each call."""
    narrow_text = module.DataFrame.__str__

    @functools.wraps(narrow_text)
    def whole_text(frame: Any) -> Any:
        if "POLARS_FMT_MAX_COLS" in os.environ:
            return narrow_text(frame)
        width = int(os.environ.get("POLARS_TABLE_WIDTH", 60_000))
        with module.Config(tbl_cols=_MOST_COLUMNS, tbl_width_chars=width):
            return narrow_text(frame)

    module.DataFrame.__str__ = whole_text
    tasks.current().record(widened="polars")
