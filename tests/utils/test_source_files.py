from kbench.utils.source_files import find_source_dependencies


def test_follow_relative_and_lazy_imports(write_file, tmp_path):
    write_file("pkg/__init__.py", "")
    write_file(
        "pkg/algo.py",
        "import os, numpy\nfrom . import sibling\ndef fit():\n    import ns.deep.lazy",
    )
    write_file("pkg/sibling.py", "from .sub.leaf import VALUE\nimport not_installed")
    write_file("pkg/sub/leaf.py", "from .. import algo")
    write_file("pkg/unused.py", "")
    write_file("ns/deep/lazy.py", "from sklearn.cluster import KMeans")
    write_file("ns/deep/libkernel.so", "")
    dependencies = find_source_dependencies(["pkg.algo"], [str(tmp_path)])
    assert list(dependencies.files) == [
        "ns/deep/lazy.py",
        "ns/deep/libkernel.so",
        "pkg/__init__.py",
        "pkg/algo.py",
        "pkg/sibling.py",
        "pkg/sub/leaf.py",
    ]
    assert dependencies.libraries == {"numpy", "sklearn"}


def test_built_in_backend_excludes_harness_files():
    files = find_source_dependencies(["kbench.implementations.bbox"], []).files
    assert {"kbench/implementations/bbox.py", "kbench/implementations/assignment.py"} <= set(files)
    assert all(name.startswith("kbench/implementations/") for name in files)
    assert "kbench/implementations/lloyd.py" not in files
