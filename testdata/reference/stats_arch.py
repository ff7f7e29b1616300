"""Reference values for package stats, from arch.

In this folder: python stats_arch.py > stats_arch.json
"""
import json

import arch
import numpy as np
from arch.bootstrap import MCS, optimal_block_length
from scipy.signal import lfilter

random = np.random.default_rng(1)
DRAWS = 50000


def series(n, rho):
    return lfilter([1], [1, -rho], random.normal(size=n))


def block_length(n, rho):
    x = np.round(series(n, rho), 2)
    return {"x": x.tolist(), **optimal_block_length(x).iloc[0].to_dict()}


def confidence_set(losses, statistic, scheme):
    method = {"range": "R", "max": "max"}[statistic]
    mcs = MCS(losses, 0.1, reps=DRAWS, block_size=6, method=method, bootstrap=scheme, seed=1)
    mcs.compute()
    return {
        "statistic": statistic,
        "scheme": scheme,
        "p": mcs.pvalues.sort_index().Pvalue.tolist(),
        "included": [int(model) for model in mcs.included],
    }


shared = series(200, 0.8)
losses = np.round(np.column_stack([
    shared + behind + spread * series(200, 0.4)
    for behind, spread in [(0.3, 1), (0, 1), (1.2, 2), (0.1, 0.5), (0.4, 1.5), (0.6, 0.7)]
]), 2)

print(json.dumps({
    "made_with": f"arch {arch.__version__}",
    "block_lengths": [
        block_length(n, rho)
        for n, rho in [(12, 0.3), (30, 0.9), (100, 0), (100, -0.6), (300, 0.5), (300, 0.99), (1000, 0.8)]
    ],
    "losses": losses.T.tolist(),
    "draws": DRAWS,
    "sets": [confidence_set(losses, s, scheme) for s in ["range", "max"] for scheme in ["stationary", "circular"]],
}, separators=(",", ":")))
