"""Run with HOLDOUT_COMPARE set to the program, in a Python that has pandas and polars."""

import contextlib
import datetime
import json
import os
import unittest
from pathlib import Path
from unittest import mock

import holdout
import pandas as pd
import polars as pl

HERE = Path(__file__).parent
LIBRARIES = (pd, pl)


def notebook_cells():
    notebook = json.loads((HERE / "compare.ipynb").read_text("utf-8"))
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


def backtest(*models):
    """The first model is off by 1 on each of 30 days, the second by 2, and so on."""
    days = [datetime.date(2024, 1, 1 + i) for i in range(30)]
    actual = [100.125 + i * i % 7 for i in range(30)]
    forecasts = {name: [y + k for y in actual] for k, name in enumerate(models, 1)}
    return {"unique_id": ["007"] * 30, "ds": days, "y": actual, **forecasts}


class Notebook(unittest.TestCase):
    def test_its_code_runs_with_both_libraries(self):
        code = "\n".join("".join(cell["source"]) for cell in notebook_cells())
        for library in LIBRARIES:
            with self.subTest(library.__name__), contextlib.chdir(HERE):
                names = {}
                source = code.replace("import pandas", f"import {library.__name__}")
                exec(source, names)  # noqa: S102
                frame, result = names["frame"], names["result"]
                models = result.tables["models"]
                self.assertIsInstance(models, library.DataFrame)
                self.assertEqual(len(models), 4)
                for name, loss in zip(models["model"], models["mean_loss"]):
                    errors = (frame[name] - frame["y"]).abs()
                    self.assertAlmostEqual(loss, errors.mean(), places=9)
                self.assertIn("<svg", result.charts["ranking"]._repr_svg_())

    def test_its_stored_output_is_the_program_s(self):
        frame = pd.read_csv(HERE / "../../testdata/backtest.csv")
        text = repr(holdout.compare(frame, baseline="naive", loss="absolute"))
        outputs = [out for cell in notebook_cells() for out in cell["outputs"]]
        stored = "".join(outputs[0]["data"]["text/plain"])
        remedy = "run: jupyter execute --inplace compare.ipynb"
        self.assertEqual(stored.strip(), text.strip(), remedy)


class Compare(unittest.TestCase):
    def test_names_stay_text(self):
        names = ["007", "NA", "=1+1", "<b>é</b>"]
        for library in LIBRARIES:
            result = holdout.compare(library.DataFrame(backtest(*names)), horizon=1)
            models = result.tables["models"]
            self.assertEqual(list(models["model"]), names)
            self.assertEqual(list(models["mean_loss"]), [1, 4, 9, 16])
            self.assertEqual(set(result.tables["series"]["series"]), {"007"})
            self.assertNotIn("<b>", result._repr_html_())

    def test_an_index_is_kept_only_if_it_holds_data(self):
        frame = pd.DataFrame(backtest("a", "naive"))
        want = holdout.compare(frame, horizon=1).result["models"]
        for other in (
            frame.set_index(["unique_id", "ds"]),
            frame.sample(frac=1, random_state=1),
        ):
            self.assertEqual(holdout.compare(other, horizon=1).result["models"], want)

    def test_keywords_become_flags(self):
        frame = pl.DataFrame(backtest("a", "b", "c"))
        result = holdout.compare(
            frame, only=["a", "c"], single_origin=True, pairwise=False
        )
        self.assertEqual(list(result.tables["models"]["model"]), ["a", "c"])

    def test_errors_carry_the_program_s_message(self):
        frame = pd.DataFrame(backtest("naive", "b"))
        with self.assertRaisesRegex(holdout.Error, "choose one of"):
            holdout.compare(frame, baseline="arima")
        with self.assertRaisesRegex(holdout.Error, "compare: frame.csv:1"):
            holdout.compare(frame.rename(columns={"y": "sold"}))
        with self.assertRaises(holdout.Error) as unmet:
            holdout.compare(frame, horizon=1, require="b")
        self.assertEqual(unmet.exception.code, 3)
        with self.assertRaisesRegex(TypeError, "DataFrame"):
            holdout.compare("backtest.csv")
        with self.assertRaisesRegex(TypeError, "train"):
            holdout.compare(frame, train=frame["y"])
        with (
            mock.patch.dict(os.environ, HOLDOUT_COMPARE="absent"),
            self.assertRaisesRegex(holdout.Error, "go install"),
        ):
            holdout.compare(frame)
