"""Writes forecast_scores.json, the reference values for the scorers of package forecast.

    python forecast_scores.py > forecast_scores.json

Needs numpy, numba and scoringrules.
"""

import json

import numpy as np
import scoringrules as sr

random = np.random.default_rng(1)
cases = {name: [] for name in ("pinball", "interval", "weighted_interval", "crps", "choice")}


def draw(size=None):
    """One decimal, so that ties among samples and with the observation occur."""
    return np.round(random.normal(3, 2, size), 1)


def add(name, **fields):
    cases[name].append({key: np.asarray(value).tolist() for key, value in fields.items()})


for level in (0.01, 0.1, 0.25, 0.5, 0.8, 0.975) * 2:
    q, y = draw(2)
    add("pinball", level=level, predicted=[q], observed=y, want=sr.quantile_score(y, q, level))

for confidence in (0.5, 0.8, 0.9, 0.99) * 3:
    ends, y = np.sort(draw(2)), draw()
    add("interval", level=confidence, predicted=ends, observed=y, want=sr.interval_score(y, *ends, 1 - confidence))

hub = [0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
for alphas in ([0.2], [0.1, 0.5], hub) * 3:
    alphas, k = np.array(alphas), len(alphas)
    q, y = np.sort(draw(2 * k + 1)), draw()
    # The numpy backend of scoringrules 0.9.0 adds the median where its absolute error belongs.
    want = sr.weighted_interval_score(y, q[k], q[:k], q[:k:-1].copy(), alphas, backend="numba")
    add("weighted_interval", levels=[*alphas / 2, 0.5, *(1 - alphas / 2)[::-1]], predicted=q, observed=y, want=want)

for size in (2, 3, 10, 51, 200) * 2:
    samples, y = draw(size), draw()
    plain, fair = (sr.crps_ensemble(y, samples, estimator=name, backend="numpy") for name in ("nrg", "fair"))
    add("crps", predicted=samples, observed=y, want=plain, fair=fair)

for size in (2, 3, 5, 12) * 2:
    p, y = random.dirichlet(np.ones(size)), random.integers(size)
    happened = (np.arange(size) == y).astype(float)
    add("choice", predicted=p, observed=y, want=sr.rps_score(y + 1, p, backend="numpy"),
        brier=np.sum(sr.brier_score(happened, p)), bits=sr.log_score(1.0, p[y]) / np.log(2))

print('{"scoringrules": "%s",' % sr.__version__)
print(",\n".join('"%s": [\n%s]' % (name, ",\n".join(map(json.dumps, rows))) for name, rows in cases.items()) + "}")
