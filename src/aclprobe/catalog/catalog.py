from collections.abc import Iterable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import force_setattr

from aclprobe.acl.call import Call
from aclprobe.acl.socs import DEFAULT_SOC
from aclprobe.catalog.bundle import Bundle
from aclprobe.catalog.correction import mended_lines
from aclprobe.catalog.enforced_bundle import EnforcedBundle
from aclprobe.contract.call_json import CALL_KEYS, call_from_data
from aclprobe.contract.enforced import Enforcement
from aclprobe.contract.judge import Judge, Judgement
from aclprobe.contract.model import Contract
from aclprobe.contract.overlay import MendedLines, Overlay, apply_overlay, read_contract_file, replaced_by
from aclprobe.contract.prediction import Predictor
from aclprobe.contract.spelling import with_known_keys
from aclprobe.errors import InputError, did_you_mean, require_existing_folder
from aclprobe.messages import Message

if TYPE_CHECKING:
    from aclprobe.operators import Definition, Definitions
    from aclprobe.pages import Pages
    from aclprobe.source.clone import Clone

_MOST_NAMED = 8


class Sources(Struct, frozen=True):
    """Files or folders; a later one wins."""

    docs: tuple[Path, ...] = ()
    contracts: tuple[Path, ...] = ()
    definitions: tuple[Path, ...] = ()
    saved: tuple[Contract, ...] = ()  # from a findings file; complete, and used as they are
    source: tuple[Path, ...] = ()  # clones or operator projects, from which to take the enforced sides

    def __post_init__(self) -> None:
        """Takes one path or several, in any form. They become absolute, since workers run in another folder."""
        for name in ("docs", "contracts", "definitions", "source"):
            given = getattr(self, name) or ()
            paths = [given] if isinstance(given, str | PathLike) else given
            force_setattr(self, name, tuple(Path(path).absolute() for path in paths))

    @classmethod
    def of(cls, *given: "Iterable[str | PathLike[str]] | str | PathLike[str] | None") -> "Sources":
        """The same as `Sources(docs, contracts, definitions)`, for a type checker that sees paths in other forms."""
        return cls(*given)  # type: ignore[arg-type]


class Catalog:
    """Every known API's contract and definition, each loaded when it is first asked for.

    Without `overrule_pages`, the pages in `sources` get only the corrections of misreadings: their own faults stay.
    """

    def __init__(self, sources: Sources | None = None, *, overrule_pages: bool = True) -> None:
        self.sources = sources or Sources()
        self._bundle = Bundle()
        self._enforced_bundle = EnforcedBundle()
        self._enforced: dict[str, Enforcement | None] = {}
        self._predictors: dict[tuple[str, str], Predictor] = {}
        self._overrule_pages = overrule_pages
        self._page_contracts: dict[str, tuple[Contract, list[Message]]] = {}
        self._contracts = {contract.api: contract for contract in self.sources.saved}
        self._judges: dict[tuple[str, str], Judge] = {}
        self._own = dict(self._contracts)
        self._overlays: list[tuple[Path, Overlay]] = []
        for path in self.sources.source:
            require_existing_folder(path)
        for path in _toml_files(self.sources.contracts):
            content = read_contract_file(path)
            if isinstance(content, Contract):
                self._own[content.api] = content
            else:
                self._overlays += [(path, overlay) for overlay in content]
        # A mistake in the user's files is reported at once, whichever APIs the run is about.
        for path, overlay in self._overlays:
            for api in overlay.apis:
                if api not in self:
                    unknown = Message("catalog.no_contract", api=api, hint=did_you_mean(api, self.apis))
                    raise InputError(Message("error.at", place=path, cause=unknown))
                self.contract(api)

    @cached_property
    def pages(self) -> "Pages | None":
        if not self.sources.docs:
            return None
        from aclprobe.pages import Pages

        return Pages(self.sources.docs)

    @cached_property
    def _clones(self) -> "list[Clone]":
        if not self.sources.source:
            return []
        from aclprobe.source.clone import Clone

        return [Clone(path) for path in reversed(self.sources.source)]

    @cached_property
    def definitions(self) -> "Definitions":
        from aclprobe.operators import Definitions

        return Definitions(self.sources.definitions)

    @cached_property
    def apis(self) -> tuple[str, ...]:
        return tuple(sorted({*self._bundle.apis, *(self.pages.apis if self.pages else ()), *self._own}))

    def __contains__(self, api: str) -> bool:
        return api in self._own or api in self._bundle.apis or self._has_given_page(api)

    def _has_given_page(self, api: str) -> bool:
        """Also one that cannot be read: the bundle never takes its place."""
        return bool(self.pages and (api in self.pages.apis or api in self.pages.unreadable))

    def is_bundled(self, api: str) -> bool:
        """Whether its rules are the bundled ones, and not those of the user's pages or contract."""
        return api not in self._own and not self._has_given_page(api)

    def is_as_bundled(self, api: str) -> bool:
        """Whether nothing that the user gave changes its contract, its definition or its enforced side."""
        if not self.is_bundled(api) or api not in self._bundle.apis or self._is_overlaid(api):
            return False
        has_own_definition = bool(self.sources.definitions) and self.definitions.is_own(api)
        return not has_own_definition and not self._is_in_source(api)

    def _is_in_source(self, api: str) -> bool:
        return any(clone.has(self.stated(api)) for clone in self._clones)

    def _is_overlaid(self, api: str) -> bool:
        return any(api in overlay.apis for _, overlay in self._overlays)

    def resolve(self, name: str) -> str:
        """The API that a user means, who may leave out the prefix or name phase 1."""
        for api in (name, name.removesuffix("GetWorkspaceSize"), f"aclnn{name}"):
            if api in self:
                return api
        if api_in_other_case := next(
            (api for api in self.apis if name.lower() in (api.lower(), api[5:].lower())), None
        ):
            return api_in_other_case
        hint = did_you_mean(name[5:] if name.lower().startswith("aclnn") else name, [api[5:] for api in self.apis])
        if hint:
            hint = Message("error.did_you_mean", word=f"aclnn{hint.values['word']}")
        raise InputError(Message("catalog.no_contract", api=f"{name!r:.80}", hint=hint))

    def select(self, names: Iterable[str]) -> tuple[str, ...]:
        """The named APIs, once each; all of them if none is named."""
        return tuple(dict.fromkeys(map(self.resolve, names))) or self.apis

    def definition(self, api: str) -> "Definition | None":
        return self.definitions.for_contract(self.contract(api))

    def contract(self, api: str) -> Contract:
        """With the user's overlays applied and the definition's rules added."""
        if api not in self._contracts:
            self._contracts[api] = self.definitions.complete(self.stated(self.resolve(api)))
        return self._contracts[api]

    def stated(self, api: str) -> Contract:
        """Without the definition's rules."""
        if api in self._own:
            return self._with_overlays(self._own[api])
        if self.pages and self._has_given_page(api):
            return self._from_page(self.pages, api)[0]
        return self._from_bundle(api)[0]

    def notices(self, api: str) -> list[Message]:
        """All that the user should know of how the bundle meets their pages, overlays and source."""
        return [
            *self.stale_corrections(api),
            *self.overlay_notices(api),
            *self.source_notices([api]),
            *self.definition_notices([api]),
        ]

    def definition_notices(self, apis: Iterable[str]) -> list[Message]:
        """Names the APIs whose bundled definition does not fit the prototype in the user's page or contract."""
        own = (api for api in apis if not self.is_bundled(api) and self.definitions.spec(api))
        unfit = [api for api in own if self.definition(api) is None]
        return [Message("catalog.definition_does_not_fit", apis=first_apis(unfit), n=len(unfit))] if unfit else []

    def source_notices(self, apis: Iterable[str]) -> list[Message]:
        """Names the APIs that are in none of the given sources."""
        absent = [api for api in apis if not self._is_in_source(api)] if self._clones else []
        return [Message("catalog.not_in_source", apis=first_apis(absent), paths=self.sources.source)] if absent else []

    def overlay_notices(self, api: str) -> list[Message]:
        """The rules of bundled corrections that a user's `replaces` selects, and what becomes of them."""
        return self._from_bundle(api)[1] if self._is_overlaid(api) and self.is_bundled(api) else []

    def _from_bundle(self, api: str) -> tuple[Contract, list[Message]]:
        """The rule of a misreading counts as the page's own. That of an overruling does not."""
        corrected = self._bundle.contract(api)
        replacing = [(path, overlay) for path, overlay in self._overlays if api in overlay.apis and overlay.replaces]
        if not replacing:
            return self._with_overlays(corrected), []
        uncorrected, sentences = self._bundle.uncorrected(api)
        corrections = self._bundle.corrections(api)
        misreadings = [each for each in corrections if each.kind == "misreading"]
        contract = self._with_overlays(corrected, mended_lines(misreadings, sentences, uncorrected, corrected))
        of_both_kinds = mended_lines(corrections, sentences, uncorrected, corrected)
        left = {(rule.holds, rule.line) for rule in contract.rules if rule.origin == "overlay"}
        notices = []
        for path, overlay in replacing:
            selected = [rule for rule in replaced_by(overlay, corrected, of_both_kinds) if rule.origin == "overlay"]
            if dropped := [rule.holds for rule in selected if (rule.holds, rule.line) not in left]:
                notices.append(Message("correction.replaced", api=api, file=path.name, rules=dropped))
            if kept := [rule.holds for rule in selected if (rule.holds, rule.line) in left]:
                notices.append(Message("correction.not_replaced", api=api, file=path.name, rules=kept))
        return contract, notices

    def stale_corrections(self, api: str) -> list[Message]:
        """One notice for each bundled correction that does not fit the page that the user gave."""
        if api in self._own or not (self.pages and api in self.pages.apis and self._bundle.corrections(api)):
            return []
        return self._from_page(self.pages, api)[1]

    def _from_page(self, pages: "Pages", api: str) -> tuple[Contract, list[Message]]:
        """The corrected contract, and the notices of the corrections that are not applied."""
        if api in self._page_contracts:
            return self._page_contracts[api]
        bundled = self._bundle.corrections(api)
        wanted = dict(enumerate(bundled, 1))
        if not self._overrule_pages:
            # A correction may mark an error row as read and leave its rule to the operator's definition. The reader
            # may have given that row's status to the wrong rule. So the row stays unread, and an audit then does not
            # trust the status.
            wanted = {n: each.reading_only_its_rules() for n, each in wanted.items() if each.kind == "misreading"}
        contract = uncorrected = pages.contract(api)
        sentences = pages.sentences(api) if wanted else {}
        causes: dict[int, Message] = {}
        for number, correction in wanted.items():
            try:
                contract = correction.applied_to(contract, sentences)
            except InputError as error:
                causes[number] = error.reason
        # The user may have written an overlay against the page alone. It then takes the place of our corrections.
        applied = [correction for number, correction in wanted.items() if number not in causes]
        try:
            contract = self._with_overlays(contract, mended_lines(applied, sentences, uncorrected, contract))
        except InputError:
            contract = self._with_overlays(uncorrected)
            causes = dict.fromkeys(wanted, Message("correction.gives_way")) | causes
        notices = [
            Message("correction.stale", api=api, number=number, total=len(bundled), page=contract.page, cause=cause)
            for number, cause in causes.items()
        ]
        self._page_contracts[api] = contract, notices
        return contract, notices

    def _with_overlays(self, contract: Contract, mended: MendedLines | None = None) -> Contract:
        for path, overlay in self._overlays:
            if contract.api in overlay.apis:
                try:
                    contract = apply_overlay(contract, overlay, "user", mended)
                except InputError as error:
                    raise InputError(Message("error.at", place=path, cause=error)) from None
        return contract

    def judge_of(self, api: str, soc: str) -> Judge:
        judge = self._judges.get((api, soc))
        if judge is None:
            judge = self._judges[api, soc] = Judge(self.contract(api), soc)
        return judge

    def judge(self, call: Call) -> Judgement:
        return self.judge_of(call.api, call.soc)(call)

    def enforced(self, api: str) -> Enforcement | None:
        """What the source checks. The bundle's does not count for a whole contract of the user's own."""
        if api not in self._enforced:
            contract = self.contract(api)
            found = next(filter(None, (clone.enforcement(contract) for clone in self._clones)), None)
            if found is None and api not in self._own:
                found = self._enforced_bundle.enforcement(api)
            self._enforced[api] = found and found.for_params(contract.params)
        return self._enforced[api]

    def predictor(self, api: str, soc: str) -> Predictor:
        predictor = self._predictors.get((api, soc))
        if predictor is None:
            predictor = self._predictors[api, soc] = Predictor(self.judge_of(api, soc), self.enforced(api))
        return predictor

    def siblings(self, call: Call) -> list[Call]:
        """Calls of other APIs that must give the same outputs, in order, from the same input tensors, in order."""
        definition = self.definition(call.api)
        if definition is None:
            return []
        unreadable = self.pages.unreadable.keys() - self._own.keys() if self.pages else set()
        return definition.siblings(
            call, lambda api: self.contract(api) if api in self and api not in unreadable else None
        )

    def read_call(self, data: Any, soc: str = DEFAULT_SOC) -> Call:
        """A call from its decoded JSON."""
        data = with_known_keys(data, CALL_KEYS) if isinstance(data, dict) else data
        if not isinstance(data, dict) or not isinstance(data.get("api"), str):
            raise InputError(Message("catalog.not_a_call"))
        contract = self.contract(data["api"])
        return call_from_data(
            data if data["api"] == contract.api else data | {"api": contract.api}, contract.params, soc
        )


def first_apis(apis: Sequence[str]) -> list[str]:
    """As many as one notice names."""
    return [*apis[:_MOST_NAMED], "…"] if len(apis) > _MOST_NAMED else list(apis)


def _toml_files(paths: Sequence[Path]) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        found = sorted(file for file in path.rglob("*") if file.suffix.lower() == ".toml") if path.is_dir() else [path]
        if not found or not path.exists():
            raise InputError(Message("catalog.no_toml", path=path))
        files += found
    return files
