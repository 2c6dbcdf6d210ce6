"""What the map adds to `predict`, and how it grows. MODEL is a detector of the rendered town."""

import argparse
import logging
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from flights import flights
from PIL import Image

from vantage.detect import load_detector
from vantage.detect.predict import predict
from vantage.footage.arguments import Footage
from vantage.geometry import Camera, earth
from vantage.mapping.atlas import MapOptions
from vantage.memory import keep_freed_memory
from vantage.synthetic.flight_log import ORIGIN
from vantage.synthetic.lighting import Light
from vantage.synthetic.rendering import render_frame
from vantage.synthetic.town import Town
from vantage.synthetic.traffic import Traffic
from vantage.tables import write_rows

_ACROSS = 25
_COLUMNS = ("file", "longitude", "latitude", "altitude_m", "pitch_deg", "yaw_deg", "hfov_deg")


def survey(folder: Path, count: int) -> Path:
    """Photos of a town that stands still, in lines 11 m apart, with their cameras in a table."""
    if not (folder / "conditions.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        town, rng = Town(9), np.random.default_rng(9)
        actors, light = Traffic(town, rng).at(0), Light.random("day", rng)
        rows: list[Sequence[str | float]] = [_COLUMNS]
        for line, step in (divmod(photo, _ACROSS) for photo in range(count)):
            camera = Camera(
                (480, 320), 50, 45, -90, 0, 180 * (line % 2), 11 * line - 110, (9 * step - 110) * (-1) ** line
            )
            Image.fromarray(render_frame(town, actors, camera, light, rng).image).save(
                folder / f"{len(rows)}.jpg", quality=92
            )
            rows.append(
                [
                    f"{len(rows)}.jpg",
                    *earth.to_degrees(ORIGIN, rng.normal(camera.position[:2], 1)).tolist(),
                    45,
                    -90,
                    camera.yaw_deg,
                    50,
                ]
            )
        with (folder / "conditions.csv").open("w") as file:
            write_rows(file, rows)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--output", type=Path, default=Path("output/flights"), help="default: %(default)s")
    parser.add_argument("--photos", type=Path, help="also time this folder of real ones")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    keep_freed_memory()
    logging.disable(logging.WARNING)
    photos, detector = survey(args.output / "survey", 500), load_detector(args.model, scale=1)
    jobs: dict[str, list[Path]] = {
        f"{count} photos": [photos / f"{n + 1}.jpg" for n in range(count)] for count in (50, 500)
    }
    jobs |= {"A video, tracked either way": [next(flights(args.output, 5, "test")).video]}
    jobs |= {"Real photos": [args.photos]} if args.photos else {}
    with tempfile.TemporaryDirectory() as folder:  # imports, and the first convolutions
        predict(
            detector,
            Footage([*jobs["50 photos"][:3], *[args.photos] * bool(args.photos)], Path(folder)),
            mapping=MapOptions(),
        )
    print("| Processor time | Without `--map` | With | Added |\n|---|--:|--:|--:|")
    for title, inputs in jobs.items():
        times: list[list[float]] = [[], []]
        for is_mapped in [False, True] * args.rounds:
            with tempfile.TemporaryDirectory() as folder:
                start, tracker = time.process_time(), "ground" if "video" in title else None
                predict(
                    detector,
                    Footage(inputs, Path(folder)),
                    tracker=tracker,
                    mapping=MapOptions() if is_mapped else None,
                )
                times[is_mapped].append(time.process_time() - start)
        plain, mapped = map(statistics.median, times)
        print(f"| {title} | {plain:.1f} s | {mapped:.1f} s | {mapped / plain - 1:.0%} |", flush=True)


if __name__ == "__main__":
    main()
