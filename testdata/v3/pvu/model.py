import json
import sys

for line in sys.stdin:
    query = json.loads(line)
    edges = [] if "--no-network" in sys.argv else query["network"]["edges"]
    move = sum(edge["weight"] for edge in edges) / 10 + len(query["interventions"]) / 100
    forecast = [query["values"][-1] + move] * len(query["targets"])
    print(json.dumps({"forecast": forecast}), flush=True)
