import json, sys

for line in sys.stdin:
    query = json.loads(line)
    values = query["values"]
    recent = values[-8:]
    level = sum(recent) / len(recent)
    steps = range(1, len(query["targets"]) + 1)
    forecast = [level + (values[-1] - level) * 0.5**k for k in steps]
    print(json.dumps({"forecast": forecast}), flush=True)
