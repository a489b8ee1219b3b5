import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbench.utils.redaction import redact, redact_argument, redact_backend_names, register_secrets


@pytest.mark.parametrize(
    "password", ["pw", "p@ss:w/rd", "a b", "12345", "12/x", "p%40ss", "it's\"#?", "é!"]
)
@pytest.mark.parametrize(
    "form",
    [
        "postgresql://ann:{}@host:5432/db",
        "kbench 'dataset.url=x+y://ann@corp:{}@h/db' k=3 me@x.org",
    ],
)
def test_password_in_a_url(form, password):
    assert redact(form.format(password)) == form.format("***")


@pytest.mark.parametrize(
    ("form", "password"),
    [
        ("postgresql://host/db?user=ann&password={}&sslmode=require", "a%26b"),
        ("postgresql://host/db?sslpassword={} failed", "a;b"),
        ("DRIVER={{x}};UID=ann;PWD={};Encrypt=yes", "a b"),
        ("DRIVER={{x}};Pwd={};Encrypt=yes", "{a;b}}c}"),
        ("Server=x; Password={}", "abc"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3D{}%3BEncrypt%3Dyes", "a%21b"),
        ("mssql+pyodbc:///?odbc_connect=PWD%3D{}%3BEncrypt%3Dyes", "%7Ba%3Bb%3Dc%7D"),
        ("next=postgresql%3A%2F%2Fann%3A{}%40host", "a%2540b"),
        ("host=x password={} user=ann", "'a b'"),
        ("PGPASSWORD={} kbench", "abc"),
        ('{{"url":"x://h/db?password={}","k":3}}', "abc"),
        ('{{"url":"x://ann:{}@h/db","mail":"a@b"}}', "abc"),
    ],
)
def test_password_outside_a_url(form, password):
    assert redact(form.format(password)) == form.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "http://localhost:5000/#/runs?user=a@b.org",
        "postgresql://ann@host:5432/db, ask bo@x.org",
        "postgresql://[::1]:5432/db ask bo@x.org",
        "sqlite:///C:/data@2024/x.db",
        "PWD=/home/ann",
        'password authentication failed for user "postgres": a test of the data, 1234 rows',
    ],
)
def test_ordinary_text_is_kept(text, monkeypatch):
    for word in ("test", "postgres", "password", "a", "1234"):
        register_secrets(f"postgresql://ann:{word}@host/db")
    monkeypatch.setenv("PGPASSWORD", "data")
    assert redact(text) == text


def test_known_password_is_masked_alone(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    register_secrets("postgresql://ann:p%40ss%22w0rd@host/db")
    register_secrets("mssql+pyodbc:///?odbc_connect=" + quote_plus("UID=ann;PWD={s3;cr3t};A=b"))
    text = f'hunter2 p@ss"w0rd {json.dumps("p@ss" + chr(34) + "w0rd")} s3;cr3t'
    assert redact(text) == '*** *** "***" ***'


@given(st.text(st.characters(min_codepoint=32, max_codepoint=255), max_size=8), st.booleans())
def test_no_part_of_a_password_is_left(middle, encoded):
    password = f"Zq{middle}Qz"
    url = f"postgresql://ann:{quote(password, safe='') if encoded else password}@host/db"
    register_secrets(url)
    masked = redact(f"{url} {url!r} {json.dumps(url)}")
    assert "Zq" not in masked
    assert "Qz" not in masked
    assert redact(masked) == masked


@pytest.mark.parametrize(
    "name",
    [
        *("password", "db_pass", "passphrase", "token", "access_token", "refreshToken"),
        *("client_secret", "api_key", "apiKey", "X-API-Key", "aws_secret_access_key", "auth"),
    ],
)
def test_secret_name_is_masked_in_every_context(name):
    assert redact({"a": [{name: "ab", "n": 1}]}) == {"a": [{name: "***", "n": 1}]}
    assert redact({name: 1234}) == {name: "***"}
    assert redact(f"x://h/db?{name}=ab&n=1") == f"x://h/db?{name}=***&n=1"
    assert redact(repr({name: "a,b", "n": 1})) == f"{{'{name}': ***, 'n': 1}}"
    assert redact_argument(f"+backend.a.{name}=a b,c") == f"+backend.a.{name}=***"
    assert (
        redact_argument(f"backend.a.b={{n: 1, {name}: ab}}") == f"backend.a.b={{n: 1, {name}: ***}}"
    )


@pytest.mark.parametrize(
    "form", ["x://h/db?key={}&n=1", "x://h?sig={}", "https://{}@h/x", "Header: Bearer {}"]
)
def test_random_value_is_masked(form):
    assert redact(form.format("AIza9x8Y7w6")) == form.format("***")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("max_tokens", 5), ("key", 3), ("tokenizer", "bert"), ("sort_key", "feature_12")),
        *(("n_pass", 2), ("pad_token", 0), ("use_token", True), ("password", None)),
        *(("password_file", "a.txt"), ("author", "ann"), ("token", "${oc.env:TOKEN}")),
        ("url", "postgresql://ann:${oc.env:PASSWORD}@host/db?token=${oc.env:TOKEN}"),
        ("query", "SELECT token FROM t WHERE pass=1 AND key=3"),
    ],
)
def test_public_option_is_unchanged(name, value):
    register_secrets({name: value})
    assert redact({name: value}) == {name: value}
    assert redact_argument(f"backend.a.{name}={value}") == f"backend.a.{name}={value}"
    assert redact(f"a[{name}={value}] has {value}") == f"a[{name}={value}] has {value}"


def test_numeric_secret_is_not_masked_inside_a_number():
    register_secrets({"token": 123456789})
    assert redact("0.123456789 123456789.5 123456789.") == "0.123456789 123456789.5 ***."


def test_secrets_in_environment_variables_are_masked(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_abc1")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://localhost:5000/?access_token=t0k%2Ben")
    monkeypatch.setenv("PWD", "/home/ann/project")
    assert redact("hf_abc1 t0k+en /home/ann/project") == "*** *** /home/ann/project"


@given(st.lists(st.text("ab1,=[]@: '", min_size=1, max_size=6), min_size=2, unique=True))
def test_backend_names_stay_distinct(suffixes):
    passwords = [f"Zq{suffix}Qz" for suffix in suffixes]
    register_secrets(passwords, "password")
    names = redact_backend_names(f"a.fit[password={password},n=1]" for password in passwords)
    expected = [f"a.fit[password=***,n=1]#{index + 1}" for index in range(len(passwords))]
    assert list(names.values()) == expected
    assert redact(",".join(expected)) == ",".join(expected)
