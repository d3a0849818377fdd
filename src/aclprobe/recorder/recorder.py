"""One recording: its folder, the traced command's environment, and the calls of all its processes."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aclprobe.acl.call import Call, Tensor
from aclprobe.acl.storage import is_in_blocks
from aclprobe.catalog import Catalog
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.recorder.arguments import take_argument
from aclprobe.recorder.build import (
    COMPLETE_FILE,
    FOLDER_VARIABLE,
    PROTOTYPES_FILE,
    RECORDS_PREFIX,
    SHIM_NAME,
    shim_for,
)
from aclprobe.recorder.prototypes import encoded, prototypes_for
from aclprobe.recorder.records import Payload, RecordReader, RecordType, ShimRecord
from aclprobe.recorder.where import line_of
from aclprobe.targets.native.exports import PHASE1_SUFFIX
from aclprobe.targets.native.toolkit import Toolkit


class RecordedCall(Struct, frozen=True):
    call: Call
    count: int
    returned: int | None  # its first failure, or 0; None if a process died inside it
    where: str | None = None  # such as "train.py:12", for the first time that it was made
    message: str | None = None  # the library's, for a failed call


class Recorder:
    def __init__(self, toolkit: Path, catalog: Catalog, soc: str, folder: Path) -> None:
        """An earlier recording in the folder is removed."""
        self._toolkit = Toolkit(toolkit)
        self._catalog = catalog
        self._soc = soc
        self._folder = folder = folder.absolute()
        if re.search("[:;$]", str(folder)):  # the dynamic linker gives these a meaning, and has no way to escape them
            raise InputError(Message("recorder.unusable_folder", folder=folder))
        self._prototypes = prototypes_for(self._toolkit, catalog)
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in (*folder.glob(f"{RECORDS_PREFIX}*"), folder / SHIM_NAME):
            earlier.unlink(missing_ok=True)
        (folder / SHIM_NAME).write_bytes(shim_for(self._toolkit))
        (folder / PROTOTYPES_FILE).write_bytes(encoded(self._prototypes))
        (folder / COMPLETE_FILE).touch()
        self._reader = RecordReader(folder)
        self._records: dict[int, ShimRecord] = {}  # by key; the first of all processes
        self._failures: dict[int, tuple[int, str | None]] = {}  # by the call's key: status and message
        self._unreported: list[int] = []
        self._reported: set[str] = set()
        self._lines: dict[int, str | None] = {}

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """The shim is preloaded, and the toolkit is selected as its set_env.sh would."""
        toolkit = self._toolkit
        folders = list(filter(None, base.get("LD_LIBRARY_PATH", "").split(":")))
        if toolkit.lib.resolve() not in (Path(folder).resolve() for folder in folders[:1]):
            folders.insert(0, str(toolkit.lib))
        shim = str(self._folder / SHIM_NAME)
        if " " in shim:  # LD_PRELOAD is split at spaces too
            shim, folders = SHIM_NAME, [*folders, str(self._folder)]
        others = [name for name in re.findall("[^: ]+", base.get("LD_PRELOAD", "")) if Path(name).name != SHIM_NAME]
        return {
            **base,
            FOLDER_VARIABLE: str(self._folder),
            "LD_PRELOAD": ":".join([shim, *others]),
            "LD_LIBRARY_PATH": ":".join(folders),
            "ASCEND_HOME_PATH": str(toolkit.root),
            "ASCEND_TOOLKIT_HOME": str(toolkit.root),
            "ASCEND_OPP_PATH": str(toolkit.opp),
            # A program built with AddressSanitizer does not start otherwise.
            "ASAN_OPTIONS": ":".join(filter(None, [base.get("ASAN_OPTIONS"), "verify_asan_link_order=0"])),
        }

    @property
    def is_complete(self) -> bool:
        """False if the shim could not write a record, as on a full disk."""
        return (self._folder / COMPLETE_FILE).exists()

    def new_failures(self) -> list[RecordedCall]:
        """The calls that failed since the last time, each once. Their counts are not final."""
        self._read_on()
        keys = [key for key in self._unreported if key in self._records]
        self._unreported = [key for key in self._unreported if key not in self._records]
        failures = {_identity(each.call): each for each in (self._decoded(self._records[key]) for key in keys)}
        new = [failure for identity, failure in failures.items() if identity not in self._reported]
        self._reported.update(failures)
        return new

    def calls(self) -> list[RecordedCall]:
        """Each distinct call once, over all processes. It is meant for when they have ended."""
        self._read_on()
        merged: dict[str, RecordedCall] = {}
        for record in self._all(RecordType.CALL):
            recorded = self._decoded(record)
            identity = _identity(recorded.call)
            merged[identity] = _merged(merged[identity], recorded) if identity in merged else recorded
        return list(merged.values())

    def unknown_apis(self) -> dict[str, int]:
        """Counts the calls whose arguments were not read: of APIs with no contract or another prototype, and of
        operators on the aclop path, whose names do not start with "aclnn"."""
        counts: Counter[str] = Counter()
        for record in self._all(RecordType.UNDECODED):
            counts[_api_in(Payload(record.payload))] += record.calls
        return dict(counts)

    def _all(self, wanted: RecordType) -> list[ShimRecord]:
        return [record for record in RecordReader(self._folder).new_records() if record.type == wanted]

    def _read_on(self) -> None:
        for record in self._reader.new_records():
            if record.type != RecordType.FAILURE:
                self._records.setdefault(record.key, record)
                continue
            payload = Payload(record.payload)
            key = payload.take("Q")
            self._failures.setdefault(key, (record.status, payload.text() or None))
            self._unreported.append(key)

    def _call_in(self, record: ShimRecord) -> Call:
        payload = Payload(record.payload)
        api = _api_in(payload)
        kinds = self._prototypes[api].kinds
        return Call(api, self._soc, tuple(take_argument(payload, kind, self._rearranged) for kind in kinds))

    def _rearranged(self, key: int, position: int) -> Tensor | None:
        if key not in self._records:  # it was written while the files were being read
            self._read_on()
        call = self._call_in(self._records[key])
        definition = self._catalog.definition(call.api)
        new = definition.layouts(call).get(position) if definition else None
        return new if new and is_in_blocks(new) and not is_in_blocks(call.args[position]) else None

    def _decoded(self, record: ShimRecord) -> RecordedCall:
        call = self._call_in(record)
        status, message = self._failures.get(record.key, (record.status, None))
        if record.where not in self._lines and record.where in self._records:
            self._lines[record.where] = line_of(self._records[record.where])
        returned = None if record.running and not status else status
        return RecordedCall(call, max(record.calls, 1), returned, self._lines.get(record.where), message)


def _api_in(payload: Payload) -> str:
    return (payload.text() or "").removesuffix(PHASE1_SUFFIX)


def _identity(call: Call) -> str:
    """Unlike ==, this tells 0.0 from -0.0, and finds a NaN equal to itself."""
    return repr(call)


def _merged(first: RecordedCall, second: RecordedCall) -> RecordedCall:
    """A failure tells more than a death, and a death more than a success."""
    worse = max(first, second, key=lambda each: (bool(each.returned), each.returned is None))
    return replace(worse, count=first.count + second.count, where=worse.where or first.where or second.where)
