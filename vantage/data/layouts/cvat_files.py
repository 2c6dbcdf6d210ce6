"""One CVAT XML file, "for images" or "for video", as frames with their boxes."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from vantage.data.annotations import Box
from vantage.data.layouts.cvat_shapes import AREAS, is_set, read_shape
from vantage.data.layouts.named_boxes import without_copies
from vantage.data.layouts.notes import copies_note, left_out
from vantage.data.layouts.tracked_frames import MAX_FRAME
from vantage.data.layouts.xml_files import XmlFile, number, stated_size, text
from vantage.errors import InputError, abridge
from vantage.limits import TEXT_BYTES, require_boxes

_AREA_LABELS = ("", "any", "rectangle", "bbox", *AREAS)


@dataclass
class Frame:
    """`name` is the image's path; a video's frame has no suffix. `task` is its task's id, in a project."""

    name: str
    subset: str
    task: str
    group: str | None
    size: tuple[int, int] | None
    boxes: list[Box] = field(default_factory=list)


@dataclass(frozen=True)
class CvatFile:
    """`is_tracks`: it is "for video", which lists no images, so its frames are all those that its tasks span."""

    path: Path
    labels: list[str]
    frames: list[Frame]
    is_tracks: bool
    notes: list[str]


def read_file(path: Path) -> CvatFile:
    return _Reader(path).read()


class _Reader:
    def __init__(self, path: Path) -> None:
        self._file = XmlFile(path, TEXT_BYTES)
        self._path, self._top = path, self._file.top
        tasks = (self._top.findall(f"meta/{place}") for place in ("task", "job", "project/tasks/task"))
        self._tasks = {text(task, "id"): task for task in next(filter(None, tasks), [Element("task")])}
        self._notes: list[str] = []
        self._copies: list[str] = []
        self._others: list[str] = []

    def read(self) -> CvatFile:
        images, tracks = self._top.findall("image"), self._top.findall("track")
        if images and tracks:
            raise InputError(f"{self._file.place(tracks[0])}: the file has both images and tracks. Export it again.")
        frames = list(map(self._image, images)) if images else self._video(tracks)
        labels = [
            text(label, "name")
            for label in self._top.findall("meta/*/labels/label")
            if text(label, "type") in _AREA_LABELS and label.find("parent") is None
        ]
        self._notes += copies_note(self._copies) + left_out("shapes or tags", "they outline no area", self._others)
        return CvatFile(self._path, list(filter(None, labels)), frames, not images, self._notes)

    def _image(self, image: Element) -> Frame:
        if not (name := image.get("name", "").strip()):
            raise InputError(f"{self._file.place(image)}: the image has no name.")
        task = self._task_of(image)
        size = stated_size(image.get("width", ""), image.get("height", ""), self._file.place(image))
        frame = self._frame(name, task, image.get("subset", ""), size, text(task, "mode") == "interpolation")
        self._fill(frame, [(shape, None) for shape in image if self._is_shown(shape)])
        return frame

    def _video(self, tracks: list[Element]) -> list[Frame]:
        spans = dict(self._spans())
        subsets = {self._task_of(track): track.get("subset", "") for track in tracks}
        shapes: dict[tuple[Element, int], list[tuple[Element, Element | None]]] = defaultdict(list)
        gaps = []
        for track in tracks:
            span, shown = spans[task := self._task_of(track)], {}
            for shape in track.iterfind("*[@frame]"):
                with self._at(shape):
                    at = int(number(shape.get("frame", ""), "frame"))
                    shown[at] = self._is_shown(shape)
                    if shown[at] and at not in span:
                        raise InputError(f"frame {at} is not among the {len(span)} frames that <meta> states.")
                if shown[at]:
                    shapes[task, at].append((shape, track))
            if any(shown[at] and later - at > span.step for at, later in itertools.pairwise(sorted(shown))):
                gaps.append(self._file.place(track))
            if unplaced := [shape for shape in track if shape.tag in AREAS and "frame" not in shape.attrib]:
                raise InputError(f"{self._file.place(unplaced[0])}: the {unplaced[0].tag} has no frame.")
        if gaps:
            self._notes.append(f"{len(gaps)} tracks skip frames, where they get no box: {abridge(gaps, 3)}.")
        frames = []
        for task, span in spans.items():
            holder = task if task.find("original_size") is not None else self._top.find("meta")
            sides = ("" if holder is None else text(holder, f"original_size/{side}") for side in ("width", "height"))
            size = stated_size(next(sides), next(sides), self._path)
            for at in span:
                frames.append(self._frame(f"frame_{at:06}", task, subsets.get(task, ""), size, is_video=True))
                self._fill(frames[-1], shapes.get((task, at), []))
        return frames

    def _spans(self) -> Iterator[tuple[Element, range]]:
        """Each task's frame numbers. In a project, those of a subset's tasks run on from one to the next."""
        ends: dict[str, int] = defaultdict(int)
        for task in self._tasks.values():
            stated = re.search(r"step\s*=\s*([1-9]\d{0,5})", text(task, "frame_filter"))
            step, subset = int(stated[1]) if stated else 1, text(task, "subset")
            start = ends[subset] + int(number(text(task, "start_frame") or "0", f"{self._path}: <start_frame>"))
            size = int(number(text(task, "size"), f"{self._path}: <size> in <meta>, which counts the frames,"))
            if not 0 <= size <= MAX_FRAME:
                raise InputError(f"{self._file.place(task)}: <size> must lie between 0 and {MAX_FRAME}.")
            ends[subset] = start + step * size
            yield task, range(start, ends[subset], step)

    def _task_of(self, element: Element) -> Element:
        if len(self._tasks) == 1:
            return next(iter(self._tasks.values()))
        if (id_ := element.get("task_id", "")) not in self._tasks:
            raise InputError(f"{self._file.place(element)}: task_id '{id_}' is not among the tasks in <meta>.")
        return self._tasks[id_]

    def _frame(self, name: str, task: Element, subset: str, size: tuple[int, int] | None, is_video: bool) -> Frame:
        """A task of photos may hold many flights, so only a video is a group."""
        is_datumaros = not text(task, "id") and text(task, "name") == self._path.stem  # SUBSET.xml
        subset = subset or text(task, "subset") or (self._path.stem if is_datumaros else "default")
        video = os.path.splitext(text(task, "source"))[0] or text(task, "name")
        return Frame(name, subset, text(task, "id"), video if is_video and video else None, size)

    def _is_shown(self, shape: Element) -> bool:
        """`outside` marks where a track has left the picture. An `occluded` object is still there to be found."""
        if is_set(shape.get("outside", "")):
            return False
        if shape.tag not in AREAS:
            self._others.append(self._file.place(shape))
        return shape.tag in AREAS

    def _fill(self, frame: Frame, shapes: list[tuple[Element, Element | None]]) -> None:
        require_boxes(len(shapes), f"{self._path}, {frame.name}")
        placed = []
        for shape, track in shapes:
            with self._at(shape):
                placed.append((shape, read_shape(shape, track)))
        frame.boxes, copies = without_copies(placed)
        self._copies += map(self._file.place, copies)

    @contextmanager
    def _at(self, element: Element) -> Iterator[None]:
        """Lines are counted only once there is a fault to name."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._file.place(element)}: {error}") from None
