"""Downloads a data file once, and verifies its checksum each time that it is used."""

import hashlib
import os
import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from kbench.errors import InputError
from kbench.utils.console import print_message

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 20
_CACHE_KEY_LENGTH = 16


def is_url(location: object) -> bool:
    return isinstance(location, str) and re.match("https?://", location, re.IGNORECASE) is not None


def get_file_name(location: str) -> str:
    """Return the last component of a path, or of a URL without its query."""
    if not is_url(location):
        return Path(location).name
    return PurePosixPath(unquote(urlsplit(location).path)).name.strip(".") or "download"


def resolve_file(location: str, sha256: str | None, checksum_key: str) -> str:
    """Return the local path of `location`, a path or a URL, after verifying `sha256`.

    Args:
        checksum_key: The dataset key that holds `sha256`, for messages.
    """
    if not is_url(location):
        if sha256:
            _verify_checksum(Path(location).expanduser(), sha256, checksum_key, location)
        return location
    if not sha256:
        raise InputError(
            f"{location} is a URL, which requires dataset.{checksum_key}. "
            "`sha256sum FILE` prints it for a copy that you trust."
        )
    return str(_fetch_file(location, sha256, checksum_key))


def _fetch_file(url: str, sha256: str, checksum_key: str) -> Path:
    import pooch

    cache_directory = Path(os.environ.get("KBENCH_DATA_DIR") or pooch.os_cache("kbench"))
    cache_directory = cache_directory.expanduser().absolute()
    file_name = get_file_name(url)
    # A download goes into a subdirectory, so it never replaces a file that the user put here.
    user_copy = cache_directory / file_name
    if user_copy.is_file() and _compute_checksum(user_copy) == sha256:
        return user_copy

    def download_file(url: str, output_path: str, _: object) -> None:
        print_message(f"Downloading {url}")
        downloader = pooch.HTTPDownloader(chunk_size=_CHUNK_BYTES, timeout=_TIMEOUT_SECONDS)
        downloader(url, output_path, None)
        _verify_checksum(Path(output_path), sha256, checksum_key, url)

    pooch.get_logger().setLevel("WARNING")  # Its messages have the URL with its secrets.
    download_directory = cache_directory / sha256[:_CACHE_KEY_LENGTH]
    try:
        path = pooch.retrieve(url, sha256, file_name, download_directory, downloader=download_file)
    except OSError as error:  # The errors of requests are subclasses.
        hint = f"To work offline, save the file as {user_copy}."
        if user_copy.is_file():
            hint = f"{user_copy} is not used, because it does not match dataset.{checksum_key}."
        raise InputError(f"Cannot download {url}: {_describe_root_cause(error)}. {hint}") from None
    return Path(path)


def _describe_root_cause(error: BaseException) -> str:
    """Return the innermost error, which requests and urllib3 wrap in several others."""
    while error.__context__ is not None:
        error = error.__context__
    return f"{type(error).__name__}: {error}"


def _verify_checksum(path: Path, expected: str, checksum_key: str, location: str) -> None:
    try:
        actual = _compute_checksum(path)
    except OSError as error:
        raise InputError(f"Cannot verify dataset.{checksum_key} of {location}: {error}") from None
    if actual != expected:
        raise InputError(
            f"The SHA-256 checksum of {location} is {actual}, but dataset.{checksum_key} is "
            f"{expected}. The file is incomplete, has changed, or is another file."
        )


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
