"""Backends that are programs: the key `command`."""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import kbench
from kbench.backends.invocation import InvalidFitResultError
from kbench.backends.program import Program, ProgramExitedError
from kbench.backends.spec import BackendSpec
from kbench.config.backends import find_backend
from kbench.errors import InputError

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
SWEEP = ["dataset=iris", "k=3", "n_init=2", "seeds=2", "track=false", "output_dir=out"]
X = np.arange(8.0).reshape(4, 2)
TASK = kbench.Task(2, X[:2], seed=7, max_iter=9, tol=0.5)


def create_program(*command, **fields):
    return Program(BackendSpec("mine", "", command=command, **fields), Path.cwd(), Path.cwd())


def create_script_program(script):
    """`script` gets the data as $0, the initial centers as $1 and the output as $2."""
    return create_program("sh", "-c", script, "{data}", "{centers}", "{output}")


@pytest.fixture
def write_script_backend(write_file):
    def write_script_backend(name, script):
        write_file(f"{name}.sh", script)
        command = ["sh", f"{name}.sh", "{data}", "{centers}", "{output}"]
        write_file(f"conf/backend/{name}.yaml", json.dumps({"command": command}))

    return write_script_backend


@settings(max_examples=15)
@given(data=st.data(), file_format=st.sampled_from(["csv", "npy"]), width=st.sampled_from([32, 64]))
def test_files_preserve_values(data, file_format, width):
    shape = data.draw(st.tuples(st.integers(1, 3), st.integers(1, 3)))
    elements = st.floats(allow_nan=False, allow_infinity=False, width=width)
    points = data.draw(arrays(f"float{width}", shape, elements=elements))
    program = create_program("cp", "{data}", "{output}", file_format=file_format)
    centers = program(points, kbench.Task(len(points))).result.centers
    assert centers.tolist() == points.tolist()


def test_placeholders_are_replaced_without_a_shell(capfd):
    script = 'cp "$0" "$1"; shift; printf "%s|" "$@"'
    placeholders = ["{k}", "{max_iter}", "{tol}", "--seed={seed}", "{text}", "{flag}", "{{k}}"]
    options = {"text": "$(touch injected); {k}", "flag": True}
    program = create_program(
        "sh", "-c", script, "{centers}", "{output}", *placeholders, options=options
    )
    program(X, TASK)
    assert capfd.readouterr().err == "2|9|0.5|--seed=7|$(touch injected); {k}|true|{k}|"
    assert not Path("injected").exists()


def test_last_line_gives_time_iterations_and_extras(capfd):
    line = '{"time_s": 12.5, "n_iter": 3.0, "count": 8, "version": "1.0"}'
    script = f"cp $1 $2; echo progress; echo '{line}'; echo; echo warning >&2"
    fit = create_script_program(script)(X, TASK)
    assert (fit.seconds, fit.is_process_timed) == (12.5, False)
    assert (fit.result.n_iter, fit.result.extra) == (3, {"count": 8})
    assert sorted(capfd.readouterr().err.split()) == ["progress", "warning"]


@pytest.mark.parametrize("line", ["", "[1]", '{"n_iter": 2}', '{"time_s": 0}\ndone'])
def test_whole_process_is_timed_without_time_s(line):
    fit = create_script_program(f"cp $1 $2; sleep 0.05; echo '{line}'")(X, TASK)
    assert fit.is_process_timed
    assert fit.seconds >= 0.05


@pytest.mark.parametrize(
    "text", [r"0,1\r\n2,3\r\n", r"\357\273\2770,1\n2,3", r"\n 0 , 1\n \n2.0,3E0\n\n"]
)
def test_output_variants_give_the_same_centers(text):
    centers = create_script_program(f"printf '{text}' > $2")(X, TASK).result.centers
    assert centers.tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("script", "error_type", "message"),
    [
        ("echo no license >&2; exit 3", ProgramExitedError, "status 3: no license"),
        ("kill -SEGV $$", ProgramExitedError, "SIGSEGV"),
        ("true", InvalidFitResultError, "wrote no file"),
        ("(echo x,y; cat $1) > $2", InvalidFitResultError, "without a header"),
        ("cp $1 $2; echo 1 >> $0", InvalidFitResultError, "modified the file"),
        ("""cp $1 $2; echo '{"time_s": -1}'""", InvalidFitResultError, "time_s=-1"),
        ("""echo '{"unsupported": "k is even"}'""", kbench.Unsupported, "k is even"),
    ],
)
def test_failure_names_its_cause(script, error_type, message):
    with pytest.raises(error_type, match=message):
        create_script_program(script)(X, TASK)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('command: [./missing, "{output}"]', "./missing does not exist"),
        ('command: [conf/backend/mine.yaml, "{output}"]', "is not executable"),
        ("command: [cp, {centres}, {output}]", "Did you mean centers"),
        ("command: cp {centers} out.csv", "has no {output}"),
        ("command: cp {output}\noptions: {depth: 1}", "backend.mine.depth"),
        ("command: cp {output}\nformat: tsv", "format"),
        ("command: cp {output}\ntarget: a.b", "target and command"),
        ("lloyd: true", "target and command"),
        ("command: cp {output}\npython: python3", "python and requirements"),
    ],
)
def test_invalid_file_is_refused(content, message, write_file):
    write_file("conf/backend/mine.yaml", content)
    with pytest.raises(InputError) as error:
        Program(find_backend("mine"), Path.cwd(), Path.cwd())
    assert message in str(error.value)


def test_estimator_refuses_a_command(write_script_backend):
    write_script_backend("mine", "cp $2 $3")
    with pytest.raises(InputError, match="kbench fit backends=mine"):
        kbench.KMeans(2, backend="mine").fit(X)


def test_sweep_isolates_failures_and_repeats_changed_programs(
    write_script_backend, run_cli, read_results
):
    write_script_backend("copy", "ls -i $1 >> calls; cp $2 $3")
    write_script_backend("other", """ls -i $1 >> calls; cp $2 $3; echo '{"time_s": 2, "a": 5}'""")
    write_script_backend("crash", "exit 3")
    run_cli("backends=[copy,other,crash]", *SWEEP, "workers=2", status=1)
    results = read_results("out").groupby("backend").last()
    assert results.status.to_dict() == {"copy": "ok", "other": "ok", "crash": "crash"}
    assert results.loc["other", ["time_s", "extra.a"]].tolist() == [4, 5]
    (data_file,) = set(Path("calls").read_text().splitlines())
    assert not Path(data_file.split()[1]).parent.exists()
    page = Path("out/report.html").read_text()
    assert "copy reports no time_s" in page
    assert "other reports no time_s" not in page

    write_script_backend("other", """cp $2 $3; echo '{"time_s": 3}'""")
    result = run_cli("backends=[copy,other]", *SWEEP)
    assert "2 of 4 jobs already done" in result.stdout + result.stderr
    assert set(read_results("out").query("backend == 'other'").time_s) == {6}


def test_timeout_and_peak_memory(write_script_backend, write_file, run_cli, read_results):
    write_script_backend("hang", "exec sleep 600")
    script = "import shutil, sys, time; data = b'x' * 10**8; time.sleep(0.3); "
    script += "shutil.copy(*sys.argv[1:])"
    command = [sys.executable, "-S", "-c", script, "{centers}", "{output}"]
    write_file("conf/backend/large.yaml", json.dumps({"command": command}))
    run_cli("backends=large", *SWEEP, "seeds=1", "n_init=1")
    assert 100 <= read_results("out").peak_memory_mb[0] < 130
    result = run_cli("fit", "backends=hang", "dataset=iris", "k=3", "timeout=0.3", status=1)
    assert "no result within 0.3 s" in result.stdout + result.stderr


def test_sigkill_leaves_no_data_file_or_process(
    write_script_backend, start_process, wait_until, filter_running_processes
):
    write_script_backend("hang", "echo $$ $1 > partial; mv partial started; exec sleep 600")
    with tempfile.TemporaryDirectory() as directory:
        process = start_process("kbench", "backends=hang", *SWEEP, env={"TMPDIR": directory})
        wait_until(Path("started").exists)
        pid, data_path = Path("started").read_text().split()
        program = psutil.Process(int(pid))
        assert Path(data_path).is_relative_to(directory)
        process.leader.send_signal(signal.SIGKILL)
        wait_until(lambda: not list(Path(directory).iterdir()))
        wait_until(lambda: not filter_running_processes([program]))


@pytest.mark.parametrize(
    ("language", "program", "overrides"),
    [
        ("c", "cc", ["backends=[numpy,c_lloyd]"]),
        ("r", "Rscript", ["backends=[numpy,r_kmeans]", "backend.r_kmeans.algorithm=Lloyd"]),
    ],
)
def test_example_equals_lloyd(
    language, program, overrides, skip_missing_program, run_cli, read_results
):
    if not shutil.which(program):
        skip_missing_program(program)
    shutil.copytree(EXAMPLES / language, ".", dirs_exist_ok=True)
    if language == "c":
        subprocess.run(["cc", "-O2", "-o", "lloyd", "lloyd.c"], check=True)
        assert "21 pass, 4 unsupported" in run_cli("verify", "backends=c_lloyd").stdout
    run_cli(*overrides, *SWEEP, "dataset=wine", "n_init=1", "tol=0")
    (_, first), (_, second) = read_results("out").groupby("backend")
    np.testing.assert_allclose(first.inertia, second.inertia, rtol=1e-12)
    assert first.n_iter.tolist() == second.n_iter.tolist()
