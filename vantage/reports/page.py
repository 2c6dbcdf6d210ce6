"""A page as plain data. The template escapes all of its text."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

import vantage
from vantage.files import write_text


@dataclass(frozen=True)
class PageRow:
    """`mark` is a word shown beside the first cell; `tone` is `good`, `bad` or `total`."""

    cells: Sequence[str]
    mark: str = ""
    tone: str = ""


@dataclass(frozen=True)
class PageTable:
    """Rows come in parts, with a rule between them."""

    header: Sequence[str]
    parts: Sequence[Sequence[PageRow]]


@dataclass(frozen=True)
class Picture:
    media_type: str
    content: bytes
    caption: str

    @property
    def address(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Gallery:
    pictures: Sequence[Picture]
    title: str = ""


@dataclass(frozen=True)
class Section:
    """
    Attributes:
        lead: what to take from it, shown first.
        warnings: why its figures may mislead, shown beside the lead.
        legend: pairs of a colour and what it means in the galleries.
        notes: method and caveats, shown after the tables.
    """

    title: str
    lead: Sequence[str] = ()
    tables: Sequence[PageTable] = ()
    notes: Sequence[str] = ()
    legend: Sequence[tuple[str, str]] = ()
    galleries: Sequence[Gallery] = ()
    warnings: Sequence[str] = ()


def photo(image: NDArray[np.uint8], caption: str) -> Picture:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "JPEG", quality=85, subsampling=0)  # or thin red lines turn brown
    return Picture("image/jpeg", buffer.getvalue(), caption)


def write_page(path: Path, title: str, facts: Sequence[tuple[str, str]], sections: Sequence[Section]) -> None:
    render(path, "vantage.reports", "page.html", title=title, facts=facts, sections=sections)


def render(path: Path, package: str, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    write_text(path, environment.get_template(template).render(values, version=vantage.__version__))


def is_page(path: Path) -> bool:
    """Whether Vantage wrote it, by its footer."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 500))
        return b"<footer>Vantage " in file.read()
