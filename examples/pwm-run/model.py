"""A PWM model for pwm-run --model-cmd: how often each person gave each answer."""
import collections, json, sys

seen = collections.Counter()
for line in sys.stdin:
    q = json.loads(line)
    seen.update((o["participant_id"], o["task"], o["outcome"]) for o in q["new_outcomes"])
    counts = {a: 1 + seen[q["participant_id"], q["task"], a] for a in q["answer_space"]}
    total = sum(counts.values())
    print(json.dumps({"probabilities": {a: n / total for a, n in counts.items()}}), flush=True)
