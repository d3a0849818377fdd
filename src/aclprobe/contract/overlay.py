"""Contract files: a whole contract, or changes to the contracts of some APIs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from aclprobe.acl.socs import soc_named
from aclprobe.contract.migration import migrate_contract
from aclprobe.contract.model import ALWAYS, Contract, Data, Origin, Param, Rule, Unread
from aclprobe.errors import InputError, did_you_mean, file_cause
from aclprobe.messages import Message
from aclprobe.messages.storing import as_english, from_data
from aclprobe.rules.expression import expression_of
from aclprobe.rules.language import Topic, params_in, python_source

FORMAT = 1
MAX_FILE_BYTES = 4 << 20

# The rules of corrections that count as the page's own, by expression and line: the other lines that each one mends.
MendedLines = Mapping[tuple[str, int | None], tuple[int, ...]]

_Cited = TypeVar("_Cited", Rule, "Change")


class Change(Data, frozen=True):
    """Selects rules by `holds`, or by `topic` and `params`; then drops them or sets their other fields."""

    holds: str | None = None
    topic: Topic | None = None
    params: tuple[str, ...] = ()
    drop: bool = False
    status: int | None = None  # 0 takes the status away
    also: tuple[int, ...] | None = None
    socs: tuple[str, ...] | None = None
    unspecified_if: str | None = None
    cite: str | None = None
    cite_zh: str | None = None

    def selects(self, rule: Rule, params: Sequence[Param]) -> bool:
        if self.holds is not None:
            return expression_of(self.holds) == rule.expression
        return self.topic in (None, rule.topic) and set(self.params) <= set(params_in(rule.holds, params))

    def applied_to(self, rule: Rule) -> Rule:
        fields = {name: getattr(self, name) for name in ("status", "also", "socs", "unspecified_if")}
        changed = replace(rule, **{name: value for name, value in fields.items() if value is not None})
        return replace(changed, status=changed.status or None, cite=self.cite, cite_zh=self.cite_zh)


class Overlay(Data, frozen=True):
    apis: tuple[str, ...]
    changes: tuple[Change, ...] = ()
    rules: tuple[Rule, ...] = ()
    optional: tuple[str, ...] = ()  # parameters that may be null after all
    reads: tuple[int, ...] = ()  # the lines of unread sentences that `rules` cover
    replaces: tuple[Topic | int, ...] = ()  # the page's rules on these topics or lines, if any, give way to `rules`
    cite: str | None = None
    cite_zh: str | None = None
    strided: tuple[str, ...] = ()  # tensors that may be non-contiguous after all


class _OverlayFile(Data, frozen=True):
    overlays: tuple[Overlay, ...]


def contract_to_toml(contract: Contract) -> bytes:
    return msgspec.toml.encode({"format": FORMAT} | msgspec.to_builtins(contract, enc_hook=as_english))


def read_contract_file(path: Path) -> Contract | tuple[Overlay, ...]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(Message("error.file_too_large", size=MAX_FILE_BYTES >> 20))
        data: dict[str, Any] = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
        if (version := data.pop("format", FORMAT)) != FORMAT:
            raise InputError(Message("error.other_format", found=repr(version), known=FORMAT))
        if "overlays" in data:
            return msgspec.convert(data, _OverlayFile).overlays
        migrate_contract(data)
        return validated(msgspec.convert(data, Contract, dec_hook=from_data))
    except (InputError, OSError, UnicodeDecodeError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(Message("error.at", place=path, cause=file_cause(error))) from None


def validated(contract: Contract) -> Contract:
    """The contract with its SoCs in their short names, if every name and rule in it is sound."""
    for name in (contract.api, *contract.names):
        if not (name.isascii() and name.isidentifier()):
            raise InputError(Message("overlay.not_identifier", name=f"{name!r:.60}"))
    if len(set(contract.names)) != len(contract.params):
        raise InputError(Message("overlay.param_twice", api=contract.api))
    rules = tuple(_validated_rule(rule, contract.params) for rule in contract.rules)
    return replace(contract, rules=rules, socs=tuple(map(soc_named, contract.socs)))


def _validated_rule(rule: Rule, params: Sequence[Param]) -> Rule:
    for expression in filter(None, (rule.holds or " ", rule.unspecified_if)):
        python_source(expression, params)
    if not params_in(rule.holds, params):
        raise InputError(Message("overlay.no_param_in_rule", rule=f"{rule.holds!r:.200}"))
    if rule.unspecified_if and expression_of(rule.unspecified_if) == expression_of(ALWAYS):
        rule = replace(rule, unspecified_if=ALWAYS)
    return replace(rule, socs=tuple(map(soc_named, rule.socs)))


def without_rules(contract: Contract, gone: Mapping[Rule, int | None], successors: Sequence[Rule]) -> Contract:
    """`gone` gives the line of each rule. That sentence then counts as unread, unless a successor stands on it."""
    covered = {rule.line for rule in successors} | {sentence.line for sentence in contract.unread}
    lost = {line: rule for rule, line in gone.items() if line is not None and line not in covered}
    unread = [Unread(line, "constraints", params_in(r.holds, contract.params), r.socs) for line, r in lost.items()]
    kept = tuple(rule for rule in contract.rules if rule not in gone)
    return replace(contract, rules=kept, unread=(*contract.unread, *unread))


def replaced_by(overlay: Overlay, contract: Contract, mended: MendedLines) -> dict[Rule, int | None]:
    """The page's rules that `replaces` selects, each with the line that loses it."""
    gone: dict[Rule, int | None] = {}
    for rule in contract.rules if overlay.replaces else ():
        if rule.origin == "page":
            lines: Sequence[int | None] = (rule.line,)
        elif rule.origin == "overlay" and (rule.holds, rule.line) in mended:
            lines = (*mended[rule.holds, rule.line], rule.line)
        else:
            continue
        named = [line for line in lines if line in overlay.replaces]
        if named or rule.topic in overlay.replaces:
            gone[rule] = (named or lines)[0]
    return gone


def _cited(part: _Cited, overlay: Overlay) -> _Cited:
    return part if part.cite else replace(part, cite=overlay.cite, cite_zh=overlay.cite_zh)


def _changed(rules: Sequence[Rule], change: Change, contract: Contract) -> list[Rule]:
    if change.holds is None and change.topic is None and not change.params:
        raise InputError(Message("overlay.no_selector", api=contract.api))
    selected = [rule for rule in rules if change.selects(rule, contract.params)]
    if not selected:
        key = "overlay.rule_on" if change.topic else "overlay.any_rule_on"
        wanted = change.holds or Message(key, topic=change.topic, params=change.params)
        hint = did_you_mean(wanted, [rule.holds for rule in rules])
        raise InputError(Message("overlay.selects_nothing", api=contract.api, wanted=wanted, hint=hint))
    if change.drop:
        return [rule for rule in rules if rule not in selected]
    return [_validated_rule(change.applied_to(rule), contract.params) if rule in selected else rule for rule in rules]


def apply_overlay(contract: Contract, overlay: Overlay, origin: Origin, mended: MendedLines | None = None) -> Contract:
    """The added rules get `origin`."""
    contract = without_rules(contract, replaced_by(overlay, contract, mended or {}), overlay.rules)
    rules = list(contract.rules)
    for change in overlay.changes:
        rules = _changed(rules, _cited(change, overlay), contract)
    for name in (*overlay.optional, *overlay.strided):
        if name not in contract.names:
            hint = did_you_mean(name, contract.names)
            raise InputError(Message("overlay.no_such_param", api=contract.api, name=repr(name), hint=hint))
    rules = [rule for rule in rules if rule.expression.required_name not in overlay.optional]
    for rule in overlay.rules:
        rules.append(_validated_rule(replace(_cited(rule, overlay), origin=origin), contract.params))
    return replace(
        contract,
        rules=tuple(rules),
        params=tuple(
            replace(
                p, optional=p.optional or p.name in overlay.optional, strided=p.strided or p.name in overlay.strided
            )
            for p in contract.params
        ),
        unread=tuple(sentence for sentence in contract.unread if sentence.line not in overlay.reads),
    )
