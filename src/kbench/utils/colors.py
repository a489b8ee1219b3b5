"""Assigns each backend one color, for all figures and the dashboard."""

import colorsys
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, count

# Okabe and Ito's palette for color-blind readers.
_BUILTIN_BACKEND_COLORS = {
    "numpy": "#0072b2",
    "sklearn": "#e69f00",
    "bbox": "#009e73",
    "fast": "#d55e00",
    "faiss": "#cc79a7",
    "sklearnex": "#56b4e9",
    "scipy": "#000000",
    "refine": "#7b3fe4",  # The palette has no eighth color that is visible on white.
}
# Paul Tol's indigo, wine and olive, and a gray.
_USER_BACKEND_COLORS = ("#332288", "#882255", "#999933", "#777777")


def assign_backend_colors(names: Sequence[str]) -> dict[str, str]:
    """Return a distinct color for each name, independent of the order of `names`.

    A built-in backend has a fixed color. Any other has the color that its name hashes to, unless
    another backend of the sweep already has that color.
    """
    colors = {name: color for name, color in _BUILTIN_BACKEND_COLORS.items() if name in names}
    user_names = sorted(set(names) - set(colors))
    for name in user_names:
        index = zlib.crc32(name.encode()) % len(_USER_BACKEND_COLORS)
        if _USER_BACKEND_COLORS[index] not in colors.values():
            colors[name] = _USER_BACKEND_COLORS[index]
    candidates = chain(_USER_BACKEND_COLORS, _BUILTIN_BACKEND_COLORS.values(), _generate_colors())
    for name in user_names:
        if name not in colors:
            colors[name] = next(color for color in candidates if color not in colors.values())
    return {name: colors[name] for name in names}


def _generate_colors() -> Iterator[str]:
    """Step through HLS space by irrational amounts, which keeps consecutive colors distinct."""
    for step in count():
        hue, lightness, saturation = (step * prime**0.5 % 1 for prime in (2, 3, 5))
        channels = colorsys.hls_to_rgb(hue, 0.3 + 0.35 * lightness, 0.5 + 0.5 * saturation)
        yield "#" + bytes(round(255 * channel) for channel in channels).hex()
