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


def converted(bundle: display.Bundle) -> tuple[bytes, str]:
    """Its JPEG or SVG as a PNG, or else a line on how to get the picture."""
    try:
        if jpeg := bundle.get("image/jpeg"):
            return _from_jpeg(binascii.a2b_base64(jpeg) if isinstance(jpeg, str) else jpeg)
        return _from_svg(svg_of(bundle))
    except Exception as error:
        return b"", f"[no picture: {error!r}]"


def svg_of(bundle: display.Bundle) -> str:
    svg = bundle.get("image/svg+xml") or ""
    return svg.decode(errors="replace") if isinstance(svg, bytes) else str(svg)


def _from_jpeg(jpeg: bytes) -> tuple[bytes, str]:
    if not importlib.util.find_spec("PIL"):
        return b"", f"[a JPEG; to see it, run: {advice.install_command('pillow')}]"
    image = importlib.import_module("PIL.Image").open(io.BytesIO(jpeg))
    return fit_for_png(image)._repr_png_(), ""


def _from_svg(svg: str) -> tuple[bytes, str]:
    if importlib.util.find_spec("vl_convert"):
        return importlib.import_module("vl_convert").svg_to_png(svg), ""
    if importlib.util.find_spec("cairosvg"):
        return importlib.import_module("cairosvg").svg2png(svg.encode()), ""
    return b"", f"[an SVG; to see it, run: {advice.install_command('vl-convert-python')}]"
