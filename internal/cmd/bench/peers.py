"""The Python peers of bench: python peers.py JOB INPUT.

A job returns its label and a function to time. Each imports only what it
needs, since arch may live in an environment of its own.
"""
import json
import os
import sys
import time

import numpy as np

DRAWS = 10_000
HORIZON = 4
# Resamples at a time: the fastest of seven sizes from 2 to 1,000.
BATCH = 20
PERMUTATION_BATCH = 200


def rows(path):
    _, count, length = os.path.basename(path).split("-")
    return np.fromfile(path, "<f8").reshape(int(count), int(length))


def pairs(path):
    losses = rows(path)
    half = len(losses) // 2
    return losses[:half], losses[::-1][:half].copy()


def holm(p):
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def dm_statsmodels(path):
    import statsmodels
    from statsmodels.tsa.stattools import diebold_mariano_test

    first, second = pairs(path)
    actual = np.zeros(first.shape[1])
    settings = dict(lags=HORIZON - 1, horizon=HORIZON, harvey_adj=True, criterion=lambda _, loss: loss)

    def run():
        p = [diebold_mariano_test(actual, a, b, **settings).pvalue for a, b in zip(first, second)]
        return holm(np.array(p)).mean()

    return f"statsmodels {statsmodels.__version__}", run


def dm_numpy(path):
    from scipy.special import stdtr

    first, second = pairs(path)
    n, h = first.shape[1], HORIZON

    def run():
        d = first - second
        mean = d.mean(axis=1)
        d -= mean[:, None]
        spread = np.vecdot(d, d)
        for lag in range(1, h):
            spread += 2 * (1 - lag / h) * np.vecdot(d[:, lag:], d[:, :-lag])
        statistic = mean / np.sqrt(spread / n / (n + 1 - 2 * h + h * (h - 1) / n))
        return holm(2 * stdtr(n - 1, -np.abs(statistic))).mean()

    return f"NumPy {np.__version__}, vectorised", run


def bootstrap_scipy_batched(path):
    import scipy.stats

    x = rows(path)[0]

    def run():
        result = scipy.stats.bootstrap([x], np.mean, n_resamples=DRAWS, batch=BATCH, method="percentile", rng=1)
        return result.confidence_interval.high

    return f"SciPy {scipy.__version__}, batch={BATCH}", run


def bootstrap_numba(path):
    import numba

    @numba.njit(parallel=True, fastmath=True)
    def means(x):
        out = np.empty(DRAWS)
        for draw in numba.prange(DRAWS):
            total = 0.0
            for _ in range(len(x)):
                total += x[int(np.random.random() * len(x))]
            out[draw] = total / len(x)
        return out

    x = rows(path)[0]
    means(x)  # compiles
    label = f"Numba {numba.__version__}, {numba.get_num_threads()} threads"
    return label, lambda: np.quantile(means(x), [0.025, 0.975])[1]


def stationary_arch(path):
    import arch.bootstrap

    x = rows(path)[0]

    def run():
        return arch.bootstrap.StationaryBootstrap(20, x, seed=1).conf_int(np.mean, DRAWS, method="percentile")[1, 0]

    return f"arch {arch.__version__}", run


def signflip_scipy(path):
    import scipy.stats

    x = rows(path)[0]
    settings = dict(permutation_type="samples", alternative="greater", n_resamples=DRAWS, batch=PERMUTATION_BATCH, rng=1)
    label = f"SciPy {scipy.__version__}, batch={PERMUTATION_BATCH}"
    return label, lambda: scipy.stats.permutation_test([x], np.mean, **settings).pvalue


def signflip_numpy(path):
    x = rows(path)[0]

    def run():
        random, extreme = np.random.default_rng(1), 0
        for _ in range(DRAWS // BATCH):
            flipped = np.unpackbits(random.integers(256, size=(BATCH, len(x) // 8), dtype=np.uint8), axis=1)
            # Flipping raises the sum exactly when the flipped values total 0 or less.
            extreme += np.count_nonzero(flipped.astype(np.float64) @ x <= 0)
        return (1 + extreme) / (1 + DRAWS)

    return f"NumPy {np.__version__}, matrix product", run


def mcs_arch(path):
    import arch.bootstrap

    losses = np.ascontiguousarray(rows(path).T)

    def run():
        mcs = arch.bootstrap.MCS(losses, 0.05, reps=1000, block_size=10, method="R", seed=1)
        mcs.compute()
        return mcs.pvalues.Pvalue.mean()

    return f"arch {arch.__version__}", run


def read_pandas(path):
    import pandas

    def run():
        pandas.read_json(os.path.join(path, "forecasts.jsonl"), lines=True)
        return 0

    return f"pandas {pandas.__version__}, only reading the forecasts", run


def main(job, path):
    label, run = globals()[job](path)
    seconds = []
    while sum(seconds) < 0.3:
        start = time.perf_counter()
        answer = run()
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"label": label, "seconds": seconds, "answer": float(answer)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
