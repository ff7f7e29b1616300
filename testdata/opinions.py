"""Print made-up opinions for docs/pvu-guide.md: ten towns, each with a yearly cycle of its own."""

import math
import random

rng = random.Random(1)
print("town,date,opinion")
for town in range(10):
    for month in range(120):
        spread = 0.6 + 0.3 * math.sin(2 * math.pi * (month + 5 * town) / 12)
        for _ in range(30):
            opinion = max(-1.0, min(1.0, spread * (4 * rng.random() - 2)))
            print(f"town_{town},{2010 + month // 12}-{month % 12 + 1:02}-01,{opinion:.2f}")
