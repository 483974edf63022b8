"""Turns pictures of other kinds into PNG, with whatever library the session has for that."""

from __future__ import annotations

import binascii
import importlib
import importlib.util
import io
from typing import Any

from repld.adapters import display
from repld.core import advice, streams, tasks

_MAX_SIDE = 1600


def fit_for_png(image: Any) -> Any:
    if image.mode in ("F", "I") and not image._repr_png_():
        note = (
            f"[no picture: mode {image.mode} has no fixed range. "
            "Scale it to 0-255, and convert('L')]"
        )
        streams.emit_block(tasks.current(), note)
    elif image.mode in ("CMYK", "HSV", "YCbCr", "RGBX"):
        image = image.convert("RGB")
    # The daemon would scale it too, but only after the slow encoding of every pixel.
    longest = max(image.size)
    if longest > _MAX_SIDE and image.mode in ("L", "RGB", "RGBA"):
        size = [max(1, side * _MAX_SIDE // longest) for side in image.size]
        return image.resize(size, reducing_gap=2)
    return image


def send_converted(bundle: display.Bundle) -> str:
    """Sends its JPEG or SVG. If it cannot, returns a line on how to get the picture."""
    try:
        if jpeg := bundle.get("image/jpeg"):
            return _send_jpeg(binascii.a2b_base64(jpeg) if isinstance(jpeg, str) else jpeg)
        svg = bundle["image/svg+xml"]
        return _send_svg(svg if isinstance(svg, str) else svg.decode())
    except Exception as error:
        return f"[no picture: {error!r}]"


def _send_jpeg(jpeg: bytes) -> str:
    if not importlib.util.find_spec("PIL"):
        return f"[a JPEG; to see it, run: {advice.install_command('pillow')}]"
    image = importlib.import_module("PIL.Image").open(io.BytesIO(jpeg))
    display.send_png(fit_for_png(image)._repr_png_())
    return ""


def _send_svg(svg: str) -> str:
    if importlib.util.find_spec("vl_convert"):
        display.send_png(importlib.import_module("vl_convert").svg_to_png(svg))
    elif importlib.util.find_spec("cairosvg"):
        display.send_png(importlib.import_module("cairosvg").svg2png(svg.encode()))
    else:
        display.send_html(svg)
        return f"[an SVG; to see it, run: {advice.install_command('vl-convert-python')}]"
    return ""
