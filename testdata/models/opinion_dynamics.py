"""A Friedkin-Johnsen model of opinions on the case's network, for pvu-run --model-cmd.

At each step a node keeps most of its first opinion and takes the rest from its
neighbours, by the edges' weights. A negative weight repels. The forecast is the
last known value, moved as the simulated polarization moves.
"""

import json
import math
import random
import sys
from statistics import pvariance
from typing import TypedDict

OPENNESS = 0.1
EXTREME = 0.7


class Edge(TypedDict):
    source: str
    target: str
    weight: float


class Network(TypedDict):
    nodes: list[str]
    edges: list[Edge]


Opinions = dict[str, float]


def polarization(opinions: Opinions) -> float:
    extremes = sum(abs(x) > EXTREME for x in opinions.values())
    return (pvariance(opinions.values()) + extremes / len(opinions)) / 2


def first_opinions(nodes: list[str], index: float, seed: int) -> Opinions:
    """Draw opinions, with the spread whose polarization is nearest to index."""
    draw = random.Random(seed)
    leanings = {node: draw.gauss(0, 1) for node in nodes}
    candidates = (
        {node: math.tanh(k / 20 * x) for node, x in leanings.items()}
        for k in range(1, 61)
    )
    return min(candidates, key=lambda opinions: abs(polarization(opinions) - index))


def step(opinions: Opinions, first: Opinions, edges: list[Edge]) -> Opinions:
    """Let influence flow both ways along each edge."""
    pull = dict.fromkeys(opinions, 0.0)
    total = dict.fromkeys(opinions, 0.0)
    for edge in edges:
        ends = edge["source"], edge["target"]
        for node, other in (ends, ends[::-1]):
            pull[node] += edge["weight"] * opinions[other]
            total[node] += abs(edge["weight"])
    return {
        node: (1 - OPENNESS) * x + OPENNESS * pull[node] / total[node]
        if total[node]
        else x
        for node, x in first.items()
    }


def simulate(network: Network, last: float, steps: int, seed: int) -> list[float]:
    first = first_opinions(network["nodes"], last, seed)
    offset = last - polarization(first)
    opinions = first
    path = []
    for _ in range(steps):
        opinions = step(opinions, first, network["edges"])
        path.append(offset + polarization(opinions))
    return path


def main() -> None:
    network: Network | None = None
    for line in sys.stdin:
        query = json.loads(line)
        network = query.get("network", network)  # only the first query has it
        if network is None or not network["edges"]:
            print(json.dumps({"error": "the case has no edges"}), flush=True)
            continue
        steps = len(query["targets"])
        path = simulate(network, query["values"][-1], steps, query["seed"])
        print(json.dumps({"forecast": path}), flush=True)


if __name__ == "__main__":
    main()
