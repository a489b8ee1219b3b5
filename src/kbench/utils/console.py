"""Prints messages, tables and progress. All text passes through `redact`."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from kbench.utils.redaction import redact

_PROGRESS_LINE_INTERVAL_SECONDS = 5
_PROGRESS_BAR_WIDTH = 30


def print_message(text: str = "") -> None:
    print(redact(text), flush=True)


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print aligned columns. Nothing is truncated or wrapped, because CI logs have no width."""
    lines = [list(header)]
    for row in rows:
        lines.append([str(cell) for cell in row])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [cell.ljust(width) for cell, width in zip(line, widths, strict=True)]
        print_message("  ".join(cells).rstrip())


class Progress:
    """Counts completed steps, and the completed fraction of each thread's current step."""

    def __init__(self, total: int, unit: str) -> None:
        self.total = total
        self._unit = unit
        self._completed_count = 0
        self._step_fractions: dict[int, float] = {}
        self._start_time = self._update_time = time.monotonic()
        self.completed_work = 0.0

    def complete_step(self) -> None:
        self._completed_count += 1
        self._update_completed_work()

    def set_step_fraction(self, fraction: float) -> None:
        """Record how much of this thread's step is done. Reset it to 0 before `complete_step`."""
        self._step_fractions[threading.get_ident()] = fraction
        self._update_completed_work()

    def describe_state(self) -> str:
        """Return the counts, the elapsed time and, once any work is done, the remaining time."""
        now = time.monotonic()
        text = f"{self._completed_count:,}/{self.total:,} {self._unit}"
        if not self.completed_work:
            return f"{text} in {now - self._start_time:.0f} s, ETA unknown"
        fraction = self.completed_work / self.total
        end_time = self._start_time + (self._update_time - self._start_time) / fraction
        return (
            f"{text} ({int(100 * fraction)}%) in {now - self._start_time:.0f} s, "
            f"ETA {max(end_time - now, 0):.0f} s"
        )

    def _update_completed_work(self) -> None:
        work = min(self._completed_count + sum(self._step_fractions.copy().values()), self.total)
        if work > self.completed_work:
            self.completed_work = work
            self._update_time = time.monotonic()


def show_progress(total: int, unit: str) -> AbstractContextManager[Progress]:
    """Yield a `Progress`, which is drawn as a bar, or as lines outside a terminal."""
    progress = Progress(total, unit)
    if sys.stderr.isatty():
        return _show_progress_bar(progress)
    return _show_progress_lines(progress)


@contextmanager
def _show_progress_bar(progress: Progress) -> Iterator[Progress]:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def render_row() -> Table:
        grid = Table.grid(padding=(0, 1))
        bar = ProgressBar(progress.total, progress.completed_work, _PROGRESS_BAR_WIDTH)
        grid.add_row(bar, progress.describe_state())
        return grid

    with Live(
        get_renderable=render_row,
        console=Console(stderr=True),
        refresh_per_second=2,  # A low rate takes no measurable time from the fits.
        transient=True,
    ):
        yield progress


@contextmanager
def _show_progress_lines(progress: Progress) -> Iterator[Progress]:
    is_finished = threading.Event()

    def print_state() -> None:
        print(progress.describe_state(), file=sys.stderr, flush=True)

    def print_periodically() -> None:
        while not is_finished.wait(_PROGRESS_LINE_INTERVAL_SECONDS):
            print_state()

    thread = threading.Thread(target=print_periodically, daemon=True)
    thread.start()
    try:
        yield progress
    finally:
        is_finished.set()
        thread.join()
    if progress.total:
        print_state()
