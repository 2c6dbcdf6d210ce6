"""What the readers say of the things that they leave out."""

import os
from collections.abc import Collection, Sequence, Set
from pathlib import Path

from vantage.errors import abridge
from vantage.media.images import find_images


def left_out(kind: str, reason: str, items: Collection[object]) -> list[str]:
    """A sentence, if there are any."""
    listed = abridge(sorted(map(str, items)), 3)
    return [f"{len(items)} {kind} are left out, because {reason}: {listed}."] if items else []


def images_left_out(root: Path, images: Set[str], reason: str) -> list[str]:
    """Of those that lie in the same folders as the dataset's `images`."""
    homes = {os.path.dirname(image) for image in images}
    bare = [path for path in find_images(root) if str(path.parent) in homes and str(path) not in images]
    return left_out("images", reason, bare)


def copies_note(places: Sequence[str]) -> list[str]:
    """No detector can find one box twice, so a copy would count as a miss."""
    return left_out("duplicate boxes", "each is an exact copy of another", places)
