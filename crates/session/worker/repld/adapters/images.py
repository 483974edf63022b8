"""Figures and pictures, sent to the daemon as PNG."""

from __future__ import annotations

import binascii
import io
import sys
import weakref
from typing import Any

from repld.core import streams, tasks, wire

# Figures stay open from cell to cell, as they would in a script. Older ones are closed, to bound
# memory.
_OPEN_FIGURES = 10
_MAX_SIDE = 1600
_last_sent: weakref.WeakKeyDictionary[Any, tuple[int, int]] = weakref.WeakKeyDictionary()


def display(*objects: object) -> None:
    """Shows a figure, a PIL image, or anything with `_repr_png_` as an image, and anything else as
    text.
    """
    for value in objects:
        if not send_if_image(value):
            streams.emit_block(tasks.current(), value if isinstance(value, str) else repr(value))


def send_if_image(value: Any) -> bool:
    figure_module = sys.modules.get("matplotlib.figure")
    figure = getattr(value, "figure", value) if figure_module else None
    if figure_module and isinstance(figure, figure_module.Figure):
        _send_figure(figure, asked=True)
        return True
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(value, pillow.Image):
        value = _fit_for_png(value)
    png = value._repr_png_() if hasattr(type(value), "_repr_png_") else None
    if isinstance(png, tuple):
        png = png[0]
    if png:
        _send(png)
    return bool(png)


def _fit_for_png(image: Any) -> Any:
    if image.mode in ("F", "I") and not image._repr_png_():
        advice = (
            f"[no picture: mode {image.mode} has no fixed range. "
            "Scale it to 0-255, and convert('L')]"
        )
        streams.emit_block(tasks.current(), advice)
    elif image.mode in ("CMYK", "HSV", "YCbCr", "RGBX"):
        image = image.convert("RGB")
    # The daemon would scale it too, but only after the slow encoding of every pixel.
    if max(image.size) > _MAX_SIDE and image.mode in ("L", "RGB", "RGBA"):
        return image.resize(
            [max(1, side * _MAX_SIDE // max(image.size)) for side in image.size], reducing_gap=2
        )
    return image


def _send(png: bytes | str) -> None:
    encoded = (
        "".join(png.split())
        if isinstance(png, str)
        else binascii.b2a_base64(png, newline=False).decode()
    )
    wire.send("image", task=tasks.current().number, png=encoded)


def _send_figure(figure: Any, asked: bool) -> None:
    stream = io.BytesIO()
    try:
        figure.savefig(stream, format="png", bbox_inches="tight", dpi=min(figure.dpi, 200))
    finally:
        figure.stale = False
    picture, task = hash(stream.getvalue()), tasks.current().number
    last_picture, last_task = _last_sent.get(figure, (None, None))
    if picture != last_picture or (asked and task != last_task):
        _last_sent[figure] = (picture, task)
        _send(stream.getvalue())
        if last_task not in (None, task) and picture != last_picture:
            streams.emit_block(
                tasks.current(),
                f"[drawn on the figure of t{last_task}; plt.figure() starts a new one]",
            )


def _open_figures() -> list[Any]:
    return [
        manager.canvas.figure
        for manager in sys.modules["matplotlib._pylab_helpers"].Gcf.get_all_fig_managers()
    ]


def _has_content(figure: Any) -> bool:
    return len(figure.get_children()) > 1


def send_changed_figures() -> None:
    # Another task may be half-way through drawing.
    if streams.plain_cell is not None:
        return
    figures = _open_figures()
    for figure in figures:
        if figure.stale and _has_content(figure):
            _send_figure(figure, asked=False)
    for figure in figures[:-_OPEN_FIGURES]:
        sys.modules["matplotlib.pyplot"].close(figure)


def replace_windows(pyplot: Any) -> None:
    def show(*args: object, **kwargs: object) -> None:
        """Sends the open figures as images, and closes them."""
        for figure in _open_figures():
            if _has_content(figure):
                _send_figure(figure, asked=True)
            pyplot.close(figure)

    pyplot.show = show
    pyplot.Figure.show = lambda figure, warn=True: _send_figure(figure, asked=True)
