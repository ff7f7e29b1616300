"""Reference values for packages stats and dist, from SciPy.

In this folder: python stats_scipy.py > stats_scipy.json
"""
import json

import numpy as np
import scipy
from scipy import stats

random = np.random.default_rng(1)
SIDES = {"two_sided": "two-sided", "less": "less", "greater": "greater"}
DEGREES = [1, 1.5, 2, 7, 22.18, 29.9, 30, 99, 100, 299, 5000, 1e7]


def sample(n, shift=0.0, decimals=3):
    return np.round(random.normal(shift, size=n), decimals).tolist()


def quantile(p, df):
    """One Newton step mends the last digits, which some versions of ppf lack."""
    t = stats.t.ppf(p, df)
    return t - (stats.t.cdf(t, df) - p) / stats.t.pdf(t, df)


def permutation(samples, statistic, kind):
    p = {
        name: stats.permutation_test(
            samples, statistic, permutation_type=kind, alternative=side, n_resamples=np.inf, batch=10000
        ).pvalue
        for name, side in SIDES.items()
    }
    return {"samples": samples, "statistic": statistic(*samples, axis=0), "p": p}


def mean_difference(x, y, axis):
    return np.mean(x, axis=axis) - np.mean(y, axis=axis)


def kendall(n, decimals):
    x = sample(n, decimals=decimals)
    y = np.round(np.add(x, sample(n)), decimals).tolist()
    return {"x": x, "y": y, "tau": stats.kendalltau(x, y).statistic}


def spread_interval():
    x = np.round(random.exponential(size=30), 3)
    result = stats.bootstrap([x], np.std, n_resamples=399999, method="BCa", rng=random)
    return {"x": x.tolist(), "std_err": result.standard_error, "ends": list(result.confidence_interval)}


print(json.dumps({
    "made_with": f"SciPy {scipy.__version__}",
    "t_survival": [[t, df, stats.t.sf(t, df)] for df in DEGREES for t in [-3, 0, 1e-3, 0.7, 1.96, 2.7, 4.9, 8.6, 30]],
    "t_quantile": [[p, df, quantile(p, df)] for df in DEGREES for p in [1e-9, 1e-4, 0.013, 0.3, 0.49, 0.95, 0.975]],
    "kendall": [kendall(7, 3), kendall(60, 0), kendall(201, 1)],
    "sign_flip": [permutation([sample(n, 0.4)], np.mean, "samples") for n in [4, 15, 18]],
    "two_sample": [
        permutation([sample(n, 0.8), sample(m)], mean_difference, "independent")
        for n, m in [(3, 9), (9, 8), (12, 8)]
    ],
    "spread_bca": spread_interval(),
}, separators=(",", ":")))
