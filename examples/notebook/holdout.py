"""Rank forecasters from a pandas or polars frame, with holdout's compare program.

Install the program with ``go install ./examples/compare``, and copy this file
beside your notebook. It needs only the standard library and your frame library.
"""

from __future__ import annotations

import csv
import html
import json
import numbers
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

Frame = TypeVar("Frame")

# These columns stay text, even where they hold 007 or 2024.
_NAME_COLUMNS = {"model", "first", "second", "series", "by", "value"}
_TRUTH_VALUES = {"true": True, "false": False}


class Error(Exception):
    """The program's own message. Its exit code is 3 if ``require`` was not met."""

    def __init__(self, message: str, code: int = 1) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Chart:
    """One chart of the report."""

    svg: str

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<holdout.Chart>"


@dataclass(frozen=True, repr=False)
class Comparison(Generic[Frame]):
    """A comparison, which a notebook shows as its report."""

    text: str
    report: str
    result: dict[str, Any]
    tables: dict[str, Frame]
    charts: dict[str, Chart]

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # The frame keeps the report's styles out of the notebook.
        return (
            f'<iframe srcdoc="{html.escape(self.report)}" sandbox title="Report"'
            ' style="width: 100%; height: 40em; border: 0"></iframe>'
        )


def compare(frame: Frame, **flags: object) -> Comparison[Frame]:
    """Rank the models in a frame. Its tables come back as frames of the same library.

    Each keyword is a flag of the program: ``loss="mase"``, ``pairwise=True``,
    ``series=["store", "sku"]``, ``train=another_frame``.
    """
    if not _is_frame(frame):
        raise TypeError(
            f"give a pandas or polars DataFrame, not {type(frame).__name__}"
        )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        out = folder / "out"
        command = [_program(), _save(frame, folder / "frame.csv"), "--decimal=point"]
        for name, value in flags.items():
            command += _arguments(name, value, folder)
        done = subprocess.run(
            [*command, f"--out={out}"],
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        if done.returncode != 0:
            message = done.stderr.replace(scratch + os.sep, "").strip()
            raise Error(message, done.returncode)
        if not (out / "comparison.json").exists():
            raise Error(
                "the table splits into several comparisons: choose one with where="
            )
        make_frame: Callable[[dict[str, Sequence[object]]], Frame] = type(frame)
        return Comparison(
            text=done.stdout,
            report=(out / "report.html").read_text("utf-8"),
            result=json.loads((out / "comparison.json").read_text("utf-8")),
            tables={
                p.stem: make_frame(_read(p)) for p in sorted(out.glob("tables/*.csv"))
            },
            charts={
                p.stem: Chart(p.read_text("utf-8"))
                for p in sorted(out.glob("charts/*.svg"))
            },
        )


def _program() -> str:
    """Look where go install puts it. On the PATH, compare is often ImageMagick's."""
    go_path = os.environ.get("GOPATH", "").split(os.pathsep)[0] or Path.home() / "go"
    folder = Path(os.environ.get("GOBIN") or Path(go_path, "bin"))
    usual = folder / ("compare.exe" if os.name == "nt" else "compare")
    program = Path(os.environ.get("HOLDOUT_COMPARE") or usual)
    if not program.is_file():
        raise Error(
            f"{program} is missing: run go install ./examples/compare in a clone"
            " of holdout, or set HOLDOUT_COMPARE to the program's path"
        )
    return str(program.resolve())


def _is_frame(value: object) -> bool:
    return hasattr(value, "columns") and (
        hasattr(value, "to_csv") or hasattr(value, "write_csv")
    )


def _save(frame: Any, path: Path) -> str:
    if hasattr(type(frame), "write_csv"):
        frame.write_csv(path)
    else:
        # An index may hold the series or the dates. One of plain row numbers is left out.
        holds_data = any(frame.index.names) or frame.index.dtype.kind not in "iu"
        frame.to_csv(path, index=holds_data)
    return str(path)


def _arguments(name: str, value: object, folder: Path) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    if _is_frame(value):
        return [f"{flag}={_save(value, folder / f'{name}.csv')}"]
    if isinstance(value, (str, numbers.Real, os.PathLike)):
        return [f"{flag}={value}"]
    if not isinstance(value, (list, tuple)):
        raise TypeError(f"{name}: give text, a number, a list or a DataFrame")
    if name == "order":
        return [f"{flag}={','.join(map(str, value))}"]
    return [f"{flag}={item}" for item in value]


def _read(path: Path) -> dict[str, Sequence[object]]:
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    return {
        name: _typed(name, [row[i] for row in rows]) for i, name in enumerate(header)
    }


def _typed(name: str, cells: list[str]) -> Sequence[object]:
    readers: list[Callable[[str], object]] = [int, float, _TRUTH_VALUES.__getitem__]
    for read in [] if name in _NAME_COLUMNS else readers:
        try:
            return [read(cell) if cell else None for cell in cells]
        except (ValueError, KeyError):
            continue
    # The program puts an apostrophe before what a spreadsheet would run.
    return [re.sub(r"^'(?=[' ]*[=+\-@])", "", cell) for cell in cells]
