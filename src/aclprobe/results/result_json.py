"""Findings as JSON. Calls inside them need their contracts to be read back, so those travel along."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aclprobe.acl.call import Call
from aclprobe.contract.call_json import call_from_data, plain
from aclprobe.contract.defaults import with_own_defaults
from aclprobe.contract.migration import migrate_contract
from aclprobe.contract.model import Contract
from aclprobe.contract.overlay import validated
from aclprobe.errors import InputError, file_cause
from aclprobe.messages import Message
from aclprobe.messages.storing import MessageTable, as_data
from aclprobe.results.finding import FORMAT, Finding, Result
from aclprobe.results.severity import EMPTY_TENSOR

FILE_NAME = "findings.json"
_MESSAGES = "messages"  # the keys and values of its English lines
_Stored = TypeVar("_Stored", bound=Struct)


def _map_calls(findings: Iterable[Finding], convert: Callable[[Call], Call]) -> list[Finding]:
    return [
        replace(
            finding,
            call=finding.call and convert(finding.call),
            failing=tuple(map(convert, finding.failing)),
            rows=tuple(replace(row, call=convert(row.call)) for row in finding.rows),
        )
        for finding in findings
    ]


def encodable(findings: Iterable[Finding]) -> list[Finding]:
    alike = (replace(f, rules=tuple(map(with_own_defaults, f.rules))) for f in findings)
    return _map_calls(alike, plain)


def revived(findings: Iterable[Finding], contracts: Mapping[str, Contract]) -> list[Finding]:
    """Undoes `encodable`, after decoding."""
    return _map_calls(map(_with_reason, findings), lambda call: revived_call(call, contracts))


def revived_call(call: Call, contracts: Mapping[str, Contract]) -> Call:
    if call.api not in contracts:
        raise InputError(Message("results.missing_contract", api=call.api))
    return call_from_data(msgspec.structs.asdict(call), contracts[call.api].params)


def _with_reason(finding: Finding) -> Finding:
    """0.2.0 stored no reason, and marked this one by the kind alone. A resumed campaign must still know it."""
    is_marked = finding.kind == "doc-gap" and any(symptom.kind != "doc-gap" for symptom in finding.symptoms[:1])
    return replace(finding, note_because=EMPTY_TENSOR) if is_marked and not finding.note_because else finding


def result_to_json(result: Result) -> bytes:
    return stored_json(replace(result, findings=encodable(result.findings)))


def stored_json(result: Struct) -> bytes:
    table = MessageTable()
    data = msgspec.to_builtins(result, enc_hook=table.add)
    return msgspec.json.encode(data | {_MESSAGES: table.messages}, enc_hook=as_data) + b"\n"


@contextmanager
def stored_data(out: Path) -> Iterator[dict[str, Any]]:
    """OUT/findings.json, given the folder or the file. An error inside the block is reported as that file's."""
    path = out / FILE_NAME if out.is_dir() else out
    try:
        data: dict[str, Any] = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=dict)
        if data.get("format") != FORMAT:
            raise InputError(Message("error.other_format", found=repr(data.get("format")), known=FORMAT))
        yield data
    except FileNotFoundError:
        raise InputError(Message("results.no_findings_file", path=path)) from None
    except (InputError, OSError, UnicodeDecodeError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(Message("error.at", place=path, cause=file_cause(error))) from None


def converted(data: dict[str, Any], kind: type[_Stored]) -> _Stored:
    for contract in msgspec.convert(data.get("contracts", {}), dict[str, Any]).values():
        migrate_contract(contract)
    return msgspec.convert(data, kind, dec_hook=MessageTable(data.get(_MESSAGES, ())).find)


def read_result(out: Path) -> Result:
    with stored_data(out) as data:
        if data.get("command") == "trace":
            raise InputError(Message("trace_error.not_a_check"))
        result = converted(data, Result)
        for finding in result.findings:
            if Path(finding.id).name != finding.id or finding.id in ("", ".."):
                raise InputError(Message("results.bad_id", id=repr(finding.id)))
        contracts = {api: validated(contract) for api, contract in result.contracts.items()}
        return replace(result, findings=revived(result.findings, contracts))
