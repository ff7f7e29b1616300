import json, sys

import core

for line in sys.stdin:
    query = json.loads(line)
    print(json.dumps({"forecast": core.predict(query["values"], len(query["targets"]))}), flush=True)
