"""plotly's and altair's charts. They draw in a browser, so an image takes their exporters."""

from __future__ import annotations

import importlib
import importlib.util
import io
import os
from typing import Any

from repld.adapters import display
from repld.core import advice


def is_chart(value: object) -> bool:
    return hasattr(type(value), "to_image") or hasattr(type(value), "to_html")


def present(chart: Any) -> None:
    """Sends its image, or else a line on how to get one."""
    is_of_plotly = hasattr(type(chart), "to_image")
    library = "plotly" if is_of_plotly else "altair"
    exporter = "kaleido" if is_of_plotly else "vl_convert"
    if is_of_plotly:
        html = chart.to_html(include_plotlyjs="cdn", full_html=False)
    else:
        html = chart.to_html(fullhtml=False)
    if not importlib.util.find_spec(exporter):
        command = advice.install_command("kaleido" if is_of_plotly else "vl-convert-python")
        note = f"[a chart of {library}; to see it as an image, run: {command}]"
        return display.send_text(note, html)
    try:
        png = chart.to_image(format="png") if is_of_plotly else _png_of_altair(chart)
    except Exception as error:
        note = f"[a chart of {library}, which {exporter} could not draw: {_in_a_line(error)}]"
        return display.send_text(note, html)
    display.send_png(png, html)


def _png_of_altair(chart: Any) -> bytes:
    stream = io.BytesIO()
    chart.save(stream, format="png")
    return stream.getvalue()


def _in_a_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__


def adapt_plotly_io__renderers(module: Any) -> None:
    """`show` would open a browser, or print the chart's data."""

    class Renderer(module.ExternalRenderer):  # type: ignore[misc]
        def render(self, figure: dict[str, object]) -> None:
            present(importlib.import_module("plotly.graph_objects").Figure(figure))

    if "PLOTLY_RENDERER" not in os.environ:
        module.renderers["repld"] = Renderer()
        module.renderers.default = "repld"
