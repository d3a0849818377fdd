"""The contracts that ship with the package: generated facts, and the reviewed corrections on top of them."""

from functools import cached_property
from pathlib import Path

import msgspec

from aclprobe.catalog.bundle_format import (
    CONTRACTS,
    INDEX,
    LINES,
    BundleHeader,
    by_label,
    decode_contract,
    paragraphs_by_api,
)
from aclprobe.catalog.correction import Correction
from aclprobe.catalog.families import CORRECTIONS, FamilyFile, IndexEntry, read_family
from aclprobe.contract.model import Contract, Sentence
from aclprobe.errors import InputError
from aclprobe.messages import Message

GENERATED = Path(__file__).parent / "generated"


class Bundle:
    """Each file is read, and each API decoded, when it is first needed."""

    def __init__(self, generated: Path = GENERATED, corrections: Path = CORRECTIONS) -> None:
        self._generated = generated
        self._corrections = corrections

    @cached_property
    def header(self) -> BundleHeader:
        with (self._generated / CONTRACTS).open("rb") as file:
            return msgspec.json.decode(file.readline(), type=BundleHeader)

    @cached_property
    def _paragraphs(self) -> dict[str, bytes]:
        return paragraphs_by_api((self._generated / CONTRACTS).read_bytes())

    @cached_property
    def _lines(self) -> dict[str, bytes]:
        return by_label((self._generated / LINES).read_bytes())

    @cached_property
    def index(self) -> dict[str, IndexEntry]:
        decode = msgspec.json.Decoder(IndexEntry).decode
        return {api: decode(entry) for api, entry in by_label((self._generated / INDEX).read_bytes()).items()}

    @cached_property
    def apis(self) -> frozenset[str]:
        return frozenset(self._lines)

    def corrections(self, api: str) -> list[Correction]:
        return self._family(api).corrections_of(api) if api in self.index and self.index[api].is_corrected else []

    def uncorrected(self, api: str) -> tuple[Contract, dict[str, Sentence]]:
        """The contract, and those of its page's sentences that corrections name."""
        return decode_contract(api, self._paragraphs[api], self._lines[api])

    def contract(self, api: str) -> Contract:
        contract, sentences = self.uncorrected(api)
        for correction in self.corrections(api):
            try:
                contract = correction.applied_to(contract, sentences)
            except InputError as error:
                raise InputError(
                    Message("bundle.out_of_date", api=api, family=self.index[api].family, cause=error)
                ) from None
        return contract

    def _family(self, api: str) -> FamilyFile:
        return read_family(self._corrections / f"{self.index[api].family}.toml")
