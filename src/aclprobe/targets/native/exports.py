"""What a shared library's file tells without being loaded: whether it is whole, and which APIs it exports."""

import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path

PHASE1_SUFFIX = "GetWorkspaceSize"
# The parts of a 64-bit little-endian ELF file that we need, as in <elf.h>.
_MAGIC = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<40xQ10xHH")  # e_shoff, e_shentsize, e_shnum
_SECTION = struct.Struct("<4xI16xQQI")  # sh_type, sh_offset, sh_size, sh_link
_SYMBOL = struct.Struct("<I2xH16x")  # st_name, st_shndx
_SHT_DYNSYM, _SHN_UNDEF = 11, 0
_SEGMENTS = struct.Struct("<32xQ14xHH")  # e_phoff, e_phentsize, e_phnum
_SEGMENT = struct.Struct("<I4xQ16xQ")  # p_type, p_offset, p_filesz
_PT_LOAD = 1
_PHASE1_NAME = re.compile(rb"\0(\w+%s)(?=\0)" % PHASE1_SUFFIX.encode())


def is_truncated(library: Path) -> bool:
    """Whether the file ends before the last part that is mapped into memory."""
    try:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            if contents[: len(_MAGIC)] != _MAGIC:
                return False
            first, step, count = _SEGMENTS.unpack_from(contents)
            segments = [_SEGMENT.unpack_from(contents, first + number * step) for number in range(count)]
            return any(kind == _PT_LOAD and offset + size > len(contents) for kind, offset, size in segments)
    except (OSError, ValueError, OverflowError, struct.error):
        return False  # dlopen names the cause


def exported_apis(library: Path) -> set[str]:
    return {name.removesuffix(PHASE1_SUFFIX) for name in exported_names(library) if name.endswith(PHASE1_SUFFIX)}


def exported_names(library: Path) -> set[str]:
    """Empty if the file cannot be read as a library."""
    try:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            return set(_defined_symbols(contents)) if contents[: len(_MAGIC)] == _MAGIC else set()
    except (OSError, ValueError, IndexError, OverflowError, struct.error):
        return set()


def _defined_symbols(contents: mmap.mmap) -> Iterator[str]:
    first, step, count = _HEADER.unpack_from(contents)
    if not count or first + count * step > len(contents):
        # The table of sections is at the end of a file, and the names are near its start. Some may be imported ones.
        yield from (name.decode() for name in _PHASE1_NAME.findall(contents))
        return
    sections = [_SECTION.unpack_from(contents, first + number * step) for number in range(count)]
    for kind, offset, size, link in sections:
        if kind == _SHT_DYNSYM:
            strings = sections[link][1]
            for name, section in _SYMBOL.iter_unpack(contents[offset : offset + size]):
                if section != _SHN_UNDEF:
                    yield contents[strings + name : contents.find(b"\0", strings + name)].decode(errors="replace")
