"""Protocol buffers without their schema: a field is found by its number, and the caller knows its type."""

import struct
from typing import Self

_VARINT, _DOUBLE, _BYTES, _FLOAT = 0, 1, 2, 5
_FLOATS = {_DOUBLE: struct.Struct("<d"), _FLOAT: struct.Struct("<f")}


class Message:
    """Raises ValueError where the bytes are damaged, or a field is of another type than was asked for."""

    def __init__(self, data: bytes) -> None:
        self._fields: dict[int, float | bytes] = {}
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            number, kind = divmod(key, 8)
            if kind == _VARINT:
                self._fields[number], at = _varint(data, at)
                continue
            size, at = _varint(data, at) if kind == _BYTES else (_FLOATS[kind].size if kind in _FLOATS else -1, at)
            if not 0 <= size <= len(data) - at:
                raise ValueError
            value, at = data[at : at + size], at + size
            self._fields[number] = value if kind == _BYTES else _FLOATS[kind].unpack(value)[0]

    def __contains__(self, number: int) -> bool:
        return number in self._fields

    def number(self, number: int) -> float:
        """A writer leaves out a field that is zero."""
        if isinstance(value := self._fields.get(number, 0), bytes):
            raise ValueError
        return value

    def data(self, number: int) -> bytes:
        if not isinstance(value := self._fields.get(number, b""), bytes):
            raise ValueError
        return value

    def part(self, number: int) -> Self:
        """Empty if it is absent."""
        return type(self)(self.data(number))


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A signed 64-bit integer, and where it ends."""
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return (value + 2**63) % 2**64 - 2**63, at + count + 1
    raise ValueError
