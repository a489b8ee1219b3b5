"""`--verbose`, and the redaction of log records."""

from kbench.utils.diagnostics import get_logger


def test_verbose_adds_debug_records(capsys):
    from kbench.cli.main import run_command

    assert run_command(["k=0"]) == 2
    assert capsys.readouterr().err.startswith("kbench: k=0")
    assert run_command(["k=0", "--verbose"]) == 2
    stderr = capsys.readouterr().err
    assert "DEBUG kbench.cli.main: The command raised InputError" in stderr
    assert "ERROR kbench.cli.main: kbench: k=0" in stderr


def test_redact_records_for_other_handlers(caplog):
    url = "postgresql://ann:Zq9-secret@db/x"
    try:
        raise ConnectionError(url)
    except ConnectionError:
        get_logger("kbench.example").exception("Cannot open %s", url)
    assert caplog.text.count("postgresql://ann:***@db/x") == 2
    assert "Zq9" not in caplog.text
