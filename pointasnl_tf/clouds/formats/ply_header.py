"""The header of a PLY file."""

from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from pointasnl_tf.errors import InputError

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES |= {"double": "f8"}
_TYPE_NAMES = {np.dtype(code).name: name for name, code in _TYPES.items()}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass(frozen=True)
class Property:
    name: str
    dtype: np.dtype
    count_dtype: np.dtype | None = None  # Of a list.

    def line(self) -> str:
        types = [self.dtype] if self.count_dtype is None else [self.count_dtype, self.dtype]
        names = " ".join(_TYPE_NAMES.get(dtype.name, dtype.name) for dtype in types)
        return f"property {'' if self.count_dtype is None else 'list '}{names} {'_'.join(self.name.split())}"


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)


@dataclass(frozen=True)
class Header:
    encoding: str
    comments: list[str]
    elements: list[Element]

    @property
    def byte_order(self) -> str:
        return _BYTE_ORDERS[self.encoding]

    @classmethod
    def read(cls, file: BinaryIO) -> Header:
        if file.readline(16).strip().removeprefix(b"\xef\xbb\xbf").lower() != b"ply":
            raise InputError("it does not start with 'ply'")
        header = cls("ascii", [], [])
        for raw in file:
            line = raw.decode(errors="surrogateescape").strip()
            match line.split():
                case ["end_header"]:
                    return header
                case ["format", encoding, _] if encoding in _BYTE_ORDERS:
                    header = cls(encoding, header.comments, header.elements)
                case ["element", name, count]:
                    if any(element.name == name for element in header.elements):
                        raise InputError(f"its header has two elements called {name!r}")
                    header.elements.append(Element(name, int(count)))
                case ["property", "list", count, item, name] if header.elements:
                    header.elements[-1].properties.append(Property(name, header._dtype(item), header._dtype(count)))
                case ["property", item, *words] if header.elements and words:
                    header.elements[-1].properties.append(Property(" ".join(words), header._dtype(item)))
                case ["comment" | "obj_info", *_]:
                    header.comments.append(line)
                case [_, *_]:
                    raise InputError(f"its header has the unknown line {line[:80]!r}")
        raise InputError("it is cut off within its header")

    def _dtype(self, name: str) -> np.dtype:
        if name not in _TYPES and name not in _TYPE_NAMES and name not in ("int64", "uint64", "float16"):
            raise InputError(f"its header has the unknown type {name!r}")
        return np.dtype(_TYPES.get(name, name)).newbyteorder(self.byte_order)  # type: ignore[arg-type]

    def encode(self) -> bytes:
        lines = ["ply", f"format {self.encoding} 1.0", *self.comments]
        for element in self.elements:
            lines += [f"element {element.name} {element.count}", *(each.line() for each in element.properties)]
        return "\n".join([*lines, "end_header\n"]).encode(errors="surrogateescape")
