"""Splits a figure's SVG file into an element for each panel, which the page can rearrange."""

from dataclasses import dataclass
from xml.etree import ElementTree

from markupsafe import Markup

from kbench.report.plots.layout import PanelGrid, Region

_POINTS_PER_INCH = 72


@dataclass(frozen=True)
class InlineFigure:
    """The ``<svg>`` element of each panel, and that of each legend entry with its label."""

    panels: list[Markup]
    legend: list[tuple[Markup, str]]


def split_svg(svg: bytes, grid: PanelGrid, id_prefix: str) -> InlineFigure:
    """Return the parts of `svg`, which is the rendering of `grid`.

    Args:
        id_prefix: Makes the IDs of markers and clip paths unique within the page.
    """
    root = ElementTree.fromstring(svg)
    groups = {}
    definitions = ElementTree.Element("defs")
    for element in root.iter():
        _remove_namespaces(element)
        if element.tag == "g":
            groups[element.attrib.pop("id", "")] = element
        else:
            _prefix_attribute(element, "id", "", id_prefix)
        _prefix_attribute(element, "href", "#", id_prefix)
        _prefix_attribute(element, "clip-path", "url(#", id_prefix)
    definitions.extend(root.findall("defs/clipPath"))
    groups[grid.cells[0].gid].append(definitions)
    return InlineFigure(
        panels=[_serialize_region(cell, groups[cell.gid]) for cell in grid.cells],
        legend=[
            (_serialize_region(swatch, groups[swatch.gid]), swatch.label)
            for swatch in grid.swatches
        ],
    )


def _remove_namespaces(element: ElementTree.Element) -> None:
    """An HTML parser infers the namespaces of SVG, and does not accept other prefixes."""
    element.tag = element.tag.rpartition("}")[2]
    element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}


def _prefix_attribute(element: ElementTree.Element, name: str, start: str, prefix: str) -> None:
    value = element.get(name)
    if value is not None and value.startswith(start):
        element.set(name, start + prefix + value.removeprefix(start))


def _serialize_region(region: Region, group: ElementTree.Element) -> Markup:
    bounds = (region.left, region.top, region.width, region.height)
    view_box = " ".join(f"{_POINTS_PER_INCH * length:g}" for length in bounds)
    attributes = {"viewBox": view_box, "role": "img", "aria-label": region.label}
    element = ElementTree.Element("svg", attributes)
    element.append(group)
    return Markup(ElementTree.tostring(element, encoding="unicode"))
