"""docs/api.md covers every public name, parameter, method and attribute."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kbench
from kbench.errors import InputError

REFERENCE_PATH = Path(__file__).parents[2] / "docs" / "api.md"
PUBLIC_OBJECTS = {f"kbench.{name}": getattr(kbench, name) for name in kbench.__all__}
PUBLIC_OBJECTS["kbench.errors.InputError"] = InputError


def read_sections():
    """Return the text under each second-level heading, by the name in that heading."""
    text = REFERENCE_PATH.read_text("utf-8")
    return dict(re.findall(r"^## `([^`]+)`\n(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL))


def find_table_entries(section):
    """Return the code spans in the first column of the tables in `section`."""
    first_cells = re.findall(r"^\| (.*?) \|", section, re.MULTILINE)
    return set(re.findall(r"`([^`]+)`", " ".join(first_cells)))


def format_signature(name, function):
    """Return the signature without annotations and `self`, with double-quoted strings."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return name + str(inspect.Signature(parameters)).replace("'", '"')


def test_sections_match_public_names():
    assert set(read_sections()) == set(PUBLIC_OBJECTS)


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_signatures_and_parameters(name):
    public_object = PUBLIC_OBJECTS[name]
    section = read_sections()[name]
    if inspect.isclass(public_object) and issubclass(public_object, Exception):
        assert f"`{public_object.__base__.__name__}`" in section
        return
    assert format_signature(name, public_object) in " ".join(section.split())
    assert set(inspect.signature(public_object).parameters) <= find_table_entries(section)


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_methods_and_properties(name):
    entries = find_table_entries(read_sections()[name])
    for member_name, member in vars(PUBLIC_OBJECTS[name]).items():
        # scikit-learn generates the `set_*_request` descriptors, which are neither of these.
        if isinstance(member, property):
            assert member_name in entries
        elif inspect.isfunction(member) and not member_name.startswith("_"):
            assert format_signature(member_name, member) in entries


def test_fitted_attributes():
    frame = pd.DataFrame(np.eye(2), columns=["x", "y"])
    model = kbench.KMeans(2).fit(frame)
    attribute_names = {name for name in vars(model) if not name.startswith("_")}
    assert attribute_names <= find_table_entries(read_sections()["kbench.KMeans"])
