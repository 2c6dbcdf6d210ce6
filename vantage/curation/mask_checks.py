"""What is wrong with a split's masks."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from vantage.data.dataset import MASK, Record
from vantage.data.sequences import sequence_of
from vantage.errors import abridge


def mask_warnings(records: Sequence[Record], pixels: NDArray[np.int64], classes: Sequence[str]) -> Iterator[str]:
    if bare := {sequence_of(record) for record in records} - {sequence_of(one) for one in records if MASK in one}:
        yield f"{len(bare)} sequences have no mask, so they cannot be used: {abridge(sorted(bare))}."
    if pixels.any() and (absent := [name for label, name in enumerate(classes) if not pixels[label]]):
        hint = f" If the value 255 stands for it, write '0 {classes[0]}' and '255 {classes[1]}'." * (len(classes) == 2)
        yield f"No mask holds {abridge(absent, 10)}.{hint}"
