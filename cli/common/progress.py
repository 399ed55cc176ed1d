"""Progress bars on standard error."""

import sys
from collections.abc import Callable
from typing import Self

from rich.console import Console
from rich.progress import Progress


class ProgressBar:
    """Shows how far a fetch or a replay has come."""

    def __init__(self, label: str) -> None:
        self._progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._task = self._progress.add_task(label)
        self.label, self._shown = label, 0
        self._progress.start()

    def show(self, done: int, total: int) -> None:
        if abs(done - self._shown) >= min(100, total / 100):  # A view of the past counts from 0 again.
            self._shown = done
            self._progress.update(self._task, completed=done, total=max(done, total))

    def stop(self) -> None:
        self._progress.stop()


class RunBar:
    """Shows a study's progress if standard error is a terminal. The bar is hidden while a line is printed."""

    def __init__(self, label: str, tell: Callable[[str], None]) -> None:
        self._tell = tell
        hidden = not sys.stderr.isatty()
        self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=hidden)
        self._task = self._bar.add_task(label, total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.live.stop()

    def show(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total)

    def tell(self, line: str) -> None:
        self._bar.live.stop()
        self._tell(line)
        self._bar.start()
