"""Errors, warnings and printed text."""

import sys
import warnings
from types import FrameType


class Error(Exception):
    """What went wrong. Its text is the message that the `weft` command gives.

    `kind` is `"invalid"`, `"string_use"`, `"io"`, `"fault"`, `"device"` or `"cancelled"`. `file`, `line` and `column`
    give the first place that the message points at, or are `None`.
    """

    __module__ = "weft_engine"

    def __init__(
        self,
        message: str,
        kind: str = "invalid",
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.file = file
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return str(self.args[0])


class CallError(Error, TypeError):
    """Arguments that are missing, or too many."""


class UnknownKeyError(Error, KeyError):
    """A name in brackets that stands for nothing."""


class UnknownAttributeError(Error, AttributeError):
    """A kernel that does not exist."""


class Warning(UserWarning):
    """What the `weft` command would warn of."""

    __module__ = "weft_engine"


def invalid(message: str, advice: str | None = None, of_class: type[Error] = Error) -> Error:
    """An error that is worded as the engine's are."""
    return of_class(f"error: {message}" + (f"\n  = help: {advice}" if advice else ""))


def recast(error: Error, of_class: type[Error] = Error, note: str | None = None) -> Error:
    """The same error, of another class or with one more note. One that is not about the input stays an `Error`."""
    message = str(error) + (f"\n  = note: {note}" if note else "")
    of_class = of_class if error.kind == "invalid" else Error
    return of_class(message, error.kind, error.file, error.line, error.column)


def write(text: str) -> None:
    if sys.stdout is not None:
        sys.stdout.write(text)


def warn(text: str) -> None:
    """Warns at the line that called into the package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level += 1
        frame = frame.f_back
    warnings.warn(text.removeprefix("warning: "), Warning, stacklevel=level)
