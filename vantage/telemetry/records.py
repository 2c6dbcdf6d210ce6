"""Cut a binary log into its records, passing over damage.

pymavlink's own file readers print a line for each bad byte, some from C, and may stop at the first without a word.
Its `mavlink_connection` also takes some names for sockets and serial ports. So it is given only a record's bytes.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from vantage.limits import BINARY_LOG_BYTES, require_size


@dataclass
class Faults:
    is_cut_off: bool = False
    is_damaged: bool = False


def read_records(
    path: Path, header: re.Pattern[bytes], length: Callable[[bytes], int], faults: Faults
) -> Iterator[bytes]:
    """A record counts only if the next one begins where it ends, since damage seldom stops between two.

    Args:
        length: the whole record's, from what `header` matched; or 0 if it is of no known kind.
    """
    require_size(path, BINARY_LOG_BYTES)
    data, done = path.read_bytes(), 0
    match = header.search(data)
    while match:
        start = match.start()
        end = start + length(match[0])
        if end > start and ((following := header.match(data, end)) or end == len(data)):
            faults.is_damaged |= start > done
            yield data[start:end]
            match, done = following, end
        else:
            match = header.search(data, start + 1)
    faults.is_cut_off = done < len(data)
