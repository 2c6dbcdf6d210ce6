"""Frames a second of the rendered town at 480x320, without encoding. For one core: taskset -c 0 python rendering.py"""

import time
from collections import defaultdict

from vantage.synthetic.datasets import shots
from vantage.synthetic.plan import Plan


def main() -> None:
    seconds = defaultdict(list)
    for kind, count in (("flights", 27), ("climbs", 4)):
        for _, shot in shots(Plan.with_defaults(kind=kind, shots=count, seed=1), "test", 0):
            start = time.perf_counter()
            frames = sum(1 for _ in shot.frames())
            seconds[f"{kind}, {shot.light.name}"].append((time.perf_counter() - start) / frames)
    for name, times in seconds.items():
        print(f"{name}: {len(times) / sum(times):.1f} frames a second")


if __name__ == "__main__":
    main()
