"""Prints the figures that stats/pairs_test.go expects, from SciPy."""

import numpy as np
from scipy import optimize, stats


def hall_p(d: np.ndarray, shift: float = 0.0) -> float:
    n, k = len(d), stats.skew(d)
    x = stats.ttest_1samp(d, shift).statistic / np.sqrt(n)
    corrected = np.sqrt(n) * (x + k * x**2 / 3 + k**2 * x**3 / 27 + k / (6 * n))
    return float(2 * stats.t.sf(abs(corrected), n - 1))


t = np.arange(1, 41)
d = 0.5 - 4 * ((7919 * t * t + 104729 * t) % 10007 / 10007) ** 16
low = optimize.brentq(lambda shift: hall_p(d, shift) - 0.05, -5, d.mean(), xtol=1e-14)
plain = stats.ttest_1samp(d, 0)
print("skewness", stats.skew(d), "plain p", plain.pvalue, "Hall's p", hall_p(d))
print("low", low, "high", plain.confidence_interval().high)
