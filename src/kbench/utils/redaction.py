"""The one redaction step for everything that kbench prints or stores.

A secret is recognized by its context: the name of its option, or its position in a URL or a
connection string. A registered secret is also masked where it occurs without that context.
"""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote, unquote_plus

T = TypeVar("T")

MASK = "***"

_FLAGS = re.VERBOSE | re.IGNORECASE
# The end of a name whose value is always a secret.
_SECRET_NAME = r"""(?:
    pass (?: word | wd | phrase ) s? \d? | (?<![\w-]) pass | (?<=[;?&]) pwd | pwd (?!=/)
    | secrets? | credentials? | auth | authorization | cookies?
    | (?<!pad_|eos_|bos_|unk_|sep_|cls_|max_|min_|num_|per_) (?<!mask_) token
    | (?: api | access | secret | private | account | license | licence | auth | app | client
        | subscription | encryption | signing | session | master | admin ) [_-]? (?:keys?|tokens)
    | (?: db | user | admin | proxy ) [_-]? pass
)"""
# The end of a name whose value is a secret only if it looks randomly generated.
_AMBIGUOUS_NAME = r"(?: keys? | tokens | pass | sig | signature )"
_RANDOM_VALUE = r"""
    (?= [\w%+/.~-]{0,80}? (?: [a-z]\d+[a-z]+\d | (?=[a-z]{0,19}\d) [a-z\d]{20} ) )
    [\w%+/=.~-]{8,}"""
# A mask, an ellipsis, or an environment variable's reference, which keeps a command usable.
_PLACEHOLDER = r"""['"]? (?: \*\*\* | \.\.\. | \$\{oc\.env:\w+\} )
    (?= [\])},;&@/\s'"] | %3B | %40 | $ )"""
_PUBLIC_VALUE = rf"(?: {_PLACEHOLDER} | (?: true | false | none | null ) (?= [\])}},;&\s] | $ ) )"
_QUOTED_VALUE = r"""(?: ' (?: [^'\\\n] | \\. )+ ' | " (?!,) (?: [^"\\\n] | \\. )+ " )"""

_CONTEXT_PATTERNS = [
    re.compile(pattern, _FLAGS)
    for pattern in (
        # A URL's password may hold any character, so it runs to the last @. It includes spaces
        # only where the text before them cannot be a host and a port.
        rf"""(?P<prefix> :// (?! (?: (?<=http://) | (?<=https://) ) [^:/\s]* : \d+ / )
            [^:/\s\[]* : ) (?! {_PLACEHOLDER} )
        (?P<secret>
            (?! \d+ (?: [/?\s"',)] | $ ) ) [^\n@]* (?: @ (?: (?!",) \S )* )?
            | (?: (?!",) \S )*
        ) (?=@)""",
        r"(?P<prefix> %3A%2F%2F (?: (?!%2F) [^\s&] )*? %3A ) (?P<secret> [^\s&]+ ) (?=%40)",
        # name=value, except for plausible column names in a query, as in WHERE pass=1
        rf"""(?! (?<=[ ]) (?: pass | auth ) \b )
        (?P<prefix> {_SECRET_NAME} (?: = | [ ]=(?!=) | %3D ) ) (?! {_PUBLIC_VALUE} )
        (?P<secret>
            \{{ (?: [^}}\n] | \}}\}} )* \}}                    # ODBC's braces
            | %7B (?: %7D%7D | \S )*? %7D (?= %3B | [^%\w] | $ )
            | {_QUOTED_VALUE}
            | (?: (?<=pwd=) | (?<=;password=) ) [^;\n]+ (?=;)  # ODBC allows spaces
            | [^&\s]+? (?= ["',]* (?: [&\s] | $ ) | ["'][,}}\]] | (?:;|%3B) [\w+]+ (?:=|%3D) )
        )""",
        # A dict's item, in Hydra's syntax, Python's or JSON
        rf"""(?P<prefix> [{{,] [ ]* ['"]? [\w-]*? {_SECRET_NAME} ['"]? [ ]* : [ ]* (?![ ]) )
        (?! {_PUBLIC_VALUE} )
        (?P<secret>
            {_QUOTED_VALUE} | \[ [^\]\n]* \] | \$? \{{ [^}}\n]* \}} | (?: \\. | [^,}}\n] )+
        )""",
        rf"""(?P<prefix> {_AMBIGUOUS_NAME} (?: = | ['"]?:[ ]? ) ['"]? | bearer[ ] )
        (?P<secret> {_RANDOM_VALUE} )""",
        # A token as a URL's user name
        rf"(?P<prefix> https?:// ) (?P<secret> {_RANDOM_VALUE} ) (?=@)",
    )
]

_registered_secrets: set[str] = set()


def register_secrets(value: object, name: str = "") -> None:
    """Mask the secrets in `value`, the value of the setting `name`, wherever they occur."""
    _registered_secrets.update(_find_secrets(value, name))


def redact(value: T, name: str = "") -> T:
    """Return a copy of `value`, a string or nested dicts and lists, with its secrets masked."""
    result: Any = value
    if _is_secret(value, name):
        result = MASK
    elif isinstance(value, Mapping):
        result = {key: redact(item, str(key)) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        result = type(value)(redact(item, name) for item in value)
    elif isinstance(value, str) and value:
        result = _mask_known_secrets(value)
        for pattern in _CONTEXT_PATTERNS:
            result = pattern.sub(rf"\g<prefix>{MASK}", result)
    return cast(T, result)


def redact_argument(argument: str) -> str:
    """Redact a command-line argument, in which the value of ``KEY=VALUE`` runs to the end."""
    key, separator, value = argument.partition("=")
    if separator and re.fullmatch(r"[\w.+-]+", key):
        return f"{key}={redact(value, key)}"
    return redact(argument)


def redact_command(command: str) -> str:
    """Redact each argument of a shell command."""
    return shlex.join(map(redact_argument, shlex.split(command)))


def redact_backend_names(names: Iterable[str]) -> dict[str, str]:
    """Map each name, such as ``a.fit[token=x,n=1]``, to a distinct name without secrets.

    Names that differ only in a secret get the suffixes #1, #2, ... in the order given.
    """
    redacted_names = {name: _redact_backend_name(name) for name in names}
    totals, seen = Counter(redacted_names.values()), Counter[str]()
    for name, redacted_name in redacted_names.items():
        seen[redacted_name] += 1
        if totals[redacted_name] > 1:
            redacted_names[name] = f"{redacted_name}#{seen[redacted_name]}"
    return redacted_names


def _redact_backend_name(name: str) -> str:
    match = re.fullmatch(r"([^\[]*)\[(.*)\]", name, re.DOTALL)
    if not match:
        return name
    options = re.split(r",(?=[\w-]+=)", _mask_known_secrets(match[2]))
    return f"{match[1]}[{','.join(map(redact_argument, options))}]"


def _is_secret(value: object, name: str) -> bool:
    if re.search(f"{_SECRET_NAME}$", name, _FLAGS):
        return not re.fullmatch(f"(?:{_PUBLIC_VALUE})?", str(value), _FLAGS)
    is_ambiguous = re.search(f"{_AMBIGUOUS_NAME}$", name, _FLAGS)
    return bool(is_ambiguous and re.fullmatch(_RANDOM_VALUE, str(value), _FLAGS))


def _find_secrets(value: object, name: str) -> Iterator[str]:
    is_secret = _is_secret(value, name)
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _find_secrets(item, name if is_secret else str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _find_secrets(item, name)
    elif is_secret:
        yield re.sub(r"^(Bearer|Basic|Token) ", "", str(value))
    elif isinstance(value, str):
        url = re.match(r"(?!https?://[^:/]*:\d+/)[^:]*:/+[^:/]*:(.+)@", value, re.DOTALL)
        if url and not re.fullmatch(_PLACEHOLDER, url[1], _FLAGS):
            yield from (url[1], unquote(url[1]))
        for text in {value, unquote(value), unquote_plus(value)}:
            for pattern in _CONTEXT_PATTERNS:
                yield from (match["secret"].strip("{}'\"") for match in pattern.finditer(text))


def _mask_known_secrets(text: str) -> str:
    pattern = _compile_known_secrets(frozenset(_registered_secrets), tuple(os.environ.items()))
    return pattern.sub(MASK, text)


@lru_cache(maxsize=1)
def _compile_known_secrets(
    registered: frozenset[str], environment: tuple[tuple[str, str], ...]
) -> re.Pattern[str]:
    """Return a pattern for the `registered` secrets and those in the `environment` variables."""
    secrets = set(registered)
    for name, value in environment:
        if name not in ("PWD", "OLDPWD"):
            secrets.update(_find_secrets(value, re.sub(r"_PASS$", "_PASSWORD", name)))
    patterns = {
        encoded: _build_secret_pattern(secret).format(re.escape(encoded))
        for secret in secrets
        if secret
        for encoded in _encode_secret(secret)
    }
    longest_first = sorted(patterns, key=len, reverse=True)
    return re.compile("|".join(patterns[encoded] for encoded in longest_first) or "(?!)")


def _build_secret_pattern(secret: str) -> str:
    """Return a format string that restricts where `secret` matches."""
    # Masking "test" or 1234 in all text would corrupt the text and reveal the secret.
    if re.fullmatch(r"[A-Za-z][a-z]{0,7}|[A-Z]{1,8}|[\d.]{1,8}|.{0,3}", secret):
        return "(?<=:){}(?=@)"
    if re.fullmatch(r"[\d.]+", secret):
        return r"(?<!\d)(?<!\d\.){}(?!\.?\d)"
    return "{}" if len(secret) >= 8 else r"(?<![^\W_]){}(?![^\W_])"


def _encode_secret(secret: str) -> set[str]:
    """Return `secret` as it appears in URLs, JSON, reprs and single-line messages."""
    url_encoded = {quote(secret, "", errors="replace"), quote_plus(secret, errors="replace")}
    escaped = {json.dumps(secret)[1:-1], repr(secret)[1:-1]}
    return {secret, " ".join(secret.split()) or secret, *url_encoded, *escaped}
