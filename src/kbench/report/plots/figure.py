"""The style that all figures share, and their rendering to PNG, SVG and PDF."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from PIL import Image

from kbench.report.plots.layout import PanelGrid

FOREGROUND_COLOR = "#222222"
MUTED_COLOR = "#707070"
# In points. A phone shows a panel at about one CSS pixel per point.
FONT_SIZE = 12
ANNOTATION_FONT_SIZE = 11

_PNG_COMPRESSION_LEVEL = 1
# Matplotlib's default font has no Chinese, Japanese or Korean glyphs.
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei")
_STYLE: dict[str, Any] = {
    "axes.titlelocation": "left",
    "axes.titlesize": FONT_SIZE,
    "axes.titley": 1.0,
    "figure.dpi": 115,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": FONT_SIZE,
    "lines.scale_dashes": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "kbench",
    "text.color": FOREGROUND_COLOR,
    "text.parse_math": False,
}
# Control characters, U+FFFE and U+FFFF. Matplotlib copies them from a name into the file.
_XML_FORBIDDEN_PATTERN = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")
# Without a date, the same results give the same bytes.
_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class ReportFigure:
    """A figure and its file's base name. If it `is_empty`, it is saved but not on the page."""

    name: str
    caption: str
    grid: PanelGrid
    is_empty: bool = False


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply the report's Matplotlib settings, and restore the caller's afterwards."""
    installed_fonts = set(fontManager.get_font_names())
    fallback_fonts = [name for name in _FALLBACK_FONTS if name in installed_fonts]
    font_style = {"font.family": ["sans-serif", *fallback_fonts]}
    with matplotlib.style.context(["default", _STYLE | font_style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def render_figure(figure: Figure, file_format: str) -> bytes:
    """Return the content of a ``png``, ``svg`` or ``pdf`` file."""
    buffer = io.BytesIO()
    if file_format == "png":
        canvas = FigureCanvasAgg(figure)
        canvas.draw()  # type: ignore[no-untyped-call]
        pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
        image = Image.fromarray(pixels).convert("RGB")
        image.save(buffer, "png", compress_level=_PNG_COMPRESSION_LEVEL)
    else:
        figure.savefig(buffer, format=file_format, metadata=_METADATA[file_format])
    if file_format == "svg":
        return _XML_FORBIDDEN_PATTERN.sub(b" ", buffer.getvalue())
    return buffer.getvalue()
