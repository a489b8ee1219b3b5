import re

from hypothesis import given
from hypothesis import strategies as st

from kbench.utils.colors import assign_backend_colors

BUILTIN_NAMES = ["numpy", "bbox", "sklearn", "fast", "faiss", "scipy", "sklearnex"]


@given(st.lists(st.sampled_from(BUILTIN_NAMES) | st.text(), unique=True))
def test_colors_are_distinct_and_stable(names):
    colors = assign_backend_colors(names)
    assert len(set(colors.values())) == len(names)
    assert colors == assign_backend_colors(names[::-1])
    assert all(
        colors[name] == assign_backend_colors([name])[name] for name in {*names} & {*BUILTIN_NAMES}
    )


def test_user_backend_color_is_independent_of_builtin_backends():
    assert (
        assign_backend_colors([*BUILTIN_NAMES, "my.fit"])["my.fit"]
        == assign_backend_colors(["my.fit"])["my.fit"]
    )


def test_hundreds_of_backends():
    colors = set(assign_backend_colors([str(number) for number in range(500)]).values())
    assert len(colors) == 500
    assert all(re.fullmatch("#[0-9a-f]{6}", color) for color in colors)
