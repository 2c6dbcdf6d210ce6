"""What the readers say of the things that they leave out."""

from collections.abc import Collection, Sequence

from vantage.errors import abridge


def left_out(kind: str, reason: str, items: Collection[object]) -> list[str]:
    """A sentence, if there are any."""
    listed = abridge(sorted(map(str, items)), 3)
    return [f"{len(items)} {kind} are left out, because {reason}: {listed}."] if items else []


def copies_note(places: Sequence[str]) -> list[str]:
    """No detector can find one box twice, so a copy would count as a miss."""
    return left_out("duplicate boxes", "each is an exact copy of another", places)
