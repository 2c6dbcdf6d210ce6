"""Fetch a public dataset that needs no sign-up."""

import http.client
import math
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from vantage.data.dataset import datasets_home
from vantage.data.folder import all_frames, open_dataset
from vantage.errors import InputError
from vantage.outputs import Outputs
from vantage.terminal import track

MAX_BYTES = 4_000_000_000
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Source:
    """`folder` is the one in the archive that holds the dataset."""

    url: str
    folder: str
    credit: str


SOURCES = {
    "hit-uav": Source(
        "https://github.com/suojiashun/HIT-UAV-Infrared-Thermal-Dataset/releases/download/v1.2.1/HIT-UAV.zip",
        "normal_json",
        "HIT-UAV is by Suo et al., Scientific Data 10, 227 (2023), under CC BY 4.0.",
    )
}


def download(name: str, output: Path | None = None, url: str | None = None) -> Path:
    """Returns the dataset's folder, which appears only once it is whole.

    Args:
        url: a mirror of the same archive.
    """
    if name not in SOURCES:
        raise InputError(f"Only {', '.join(SOURCES)} can be downloaded. datasets/README.md says how to get the others.")
    source, target = SOURCES[name], output or datasets_home() / name
    url = url or source.url
    with Outputs(target, "download") as outputs:
        outputs.claim_all(f"{target} is not empty. Remove it, or choose another --output.")
        unpacked = outputs.draft
        try:
            with tempfile.TemporaryFile(dir=unpacked) as archive:
                _fetch(url, archive)
                _unpack(archive, source.folder, unpacked)
        except (OSError, ValueError, http.client.HTTPException, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"Could not download {name} from {url}: {error}") from None
        records = all_frames(open_dataset(unpacked)) if any(unpacked.iterdir()) else []
        if not records or not all(Path(record["file_name"]).is_file() for record in records):
            raise InputError(f"The archive at {url} does not hold all of {name}.")
    return target


def _fetch(url: str, archive: IO[bytes]) -> None:
    with urllib.request.urlopen(url, timeout=60) as response:
        stated = int(response.headers.get("Content-Length") or 0)
        for chunk in track(iter(lambda: response.read(_CHUNK), b""), "MiB", math.ceil(stated / _CHUNK)):
            archive.write(chunk)
            _require_within_limit(max(stated, archive.tell()))
    if archive.tell() < stated:
        raise OSError(f"the connection closed after {archive.tell()} of {stated} bytes")


def _unpack(archive: IO[bytes], folder: str, target: Path) -> None:
    """Take that folder's files and the licence."""
    with zipfile.ZipFile(archive) as opened:
        _require_within_limit(sum(member.file_size for member in opened.infolist()))
        for member in opened.infolist():
            parts = PurePosixPath(member.filename.replace("\\", "/")).parts
            if member.is_dir() or ".." in parts or "__MACOSX" in parts:
                continue
            inner = parts[parts.index(folder) + 1 :] if folder in parts else parts[-1:] if "LICENSE" in parts else ()
            if inner:
                path = target.joinpath(*inner)
                path.parent.mkdir(parents=True, exist_ok=True)
                with opened.open(member) as packed, path.open("wb") as file:
                    shutil.copyfileobj(packed, file)


def _require_within_limit(size: int) -> None:
    if size > MAX_BYTES:
        raise OSError(f"it is larger than {MAX_BYTES // 10**9} GB")
