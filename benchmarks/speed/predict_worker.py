"""predict_worker.py MODEL OUTPUT: `ndft predict`'s seconds a frame, on the files that stdin lists as JSON."""

import json
import sys
import time
from pathlib import Path

from vantage.detect import load_detector
from vantage.detect.predict import predict
from vantage.footage.arguments import Footage
from vantage.memory import keep_freed_memory

if __name__ == "__main__":
    keep_freed_memory()
    detector, files = load_detector(sys.argv[1]), json.load(sys.stdin)
    predict(detector, Footage(files[: 2 + len(files) // 30], Path(sys.argv[2]), drawn=False))
    start = time.perf_counter()
    predict(detector, Footage(files, Path(sys.argv[2]), drawn=False))
    print((time.perf_counter() - start) / len(files))
