"""Writes forecast_windows.json, the windows of statsforecast's cross-validation.

    python forecast_windows.py > forecast_windows.json
"""

import json

import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import HistoricAverage

data = pd.DataFrame([(id, t, float(t * t)) for id, n in (("a", 20), ("b", 17)) for t in range(1, n + 1)], columns=["unique_id", "ds", "y"])
cases = []
for horizon, step, windows, history in ((3, 1, 3, 0), (2, 4, 3, 0), (3, 2, 2, 5)):
    rows = StatsForecast([HistoricAverage()], freq=1).cross_validation(
        df=data, h=horizon, step_size=step, n_windows=windows, input_size=history or None
    ).reset_index()
    cases.append({
        "options": {"horizon": horizon, "step": step, "windows": windows, "history": history},
        "times": rows.ds.tolist(), "cutoffs": rows.cutoff.tolist(), "means": rows.HistoricAverage.tolist(),
    })
print(json.dumps(cases))
