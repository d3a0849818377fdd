"""Writes a toolkit folder, laid out as CANN's is."""

import shutil
import tempfile
from pathlib import Path

import msgspec

from aclprobe.catalog import Catalog
from aclprobe.catalog.stale_notices import stale_notices
from aclprobe.contract.model import Contract
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.sdk.headers import write_headers
from aclprobe.sdk.libraries import Libraries
from aclprobe.sdk.rendering import render
from aclprobe.sdk.settings import Settings
from aclprobe.targets.reference import Reference

MANIFEST = "aclprobe-sdk.json"
ARCHITECTURES = ("x86_64", "aarch64")


class ToolkitManifest(msgspec.Struct, frozen=True):
    settings: Settings
    files: frozenset[str]  # only these are ever replaced or removed


class Written(msgspec.Struct, frozen=True):
    apis: int
    computed: int  # how many of them have an operator definition
    skipped: tuple[Message, ...]  # what is wrong with each page that could not be read
    notices: tuple[Message, ...]


def write_toolkit(root: Path, settings: Settings) -> Written:
    """Builds elsewhere first, so a failure leaves an earlier toolkit as it was."""
    root = root.absolute()
    earlier = _earlier_files(root)
    libraries = Libraries(settings)
    catalog = Reference(settings.catalog(), settings.faults).catalog
    contracts, skipped = _readable_contracts(catalog)
    computed = sum(catalog.definitions.for_contract(contract) is not None for contract in contracts)
    with tempfile.TemporaryDirectory(prefix="aclprobe-sdk-") as scratch:
        staged = Path(scratch, "toolkit")
        write_headers(staged / "include", contracts)
        libraries.write(staged / "lib64", Path(scratch), contracts)
        _write_layout(staged, root)
        _install(staged, root, settings, earlier)
    return Written(
        len(contracts), computed, tuple(skipped), tuple(stale_notices(catalog, (each.api for each in contracts)))
    )


def _earlier_files(root: Path) -> frozenset[str]:
    if root.exists() and not root.is_dir():
        raise InputError(Message("sdk_toolkit.is_a_file", root=root))
    if not root.exists() or not any(root.iterdir()):
        return frozenset()
    try:
        return msgspec.json.decode((root / MANIFEST).read_bytes(), type=ToolkitManifest).files
    except (FileNotFoundError, msgspec.DecodeError):
        raise InputError(Message("sdk_toolkit.not_empty", root=root)) from None


def _readable_contracts(catalog: Catalog) -> tuple[list[Contract], list[Message]]:
    contracts, skipped = [], []
    for api in catalog.apis:
        try:
            contracts.append(catalog.stated(api))  # a prototype needs none of the definition's rules
        except InputError as error:
            skipped.append(error.reason)
    skipped += map(Message.verbatim, catalog.pages.problems if catalog.pages else ())
    return contracts, list(dict.fromkeys(skipped))


def _write_layout(staged: Path, root: Path) -> None:
    (staged / "set_env.sh").write_text(render("set_env.sh", root=str(root)), "utf-8", "surrogateescape")
    for folder in ("opp", "runtime", "compiler"):  # torch_npu does not load without them
        (staged / folder).mkdir()
    (staged / "include/aclnnop/level2").symlink_to(".")
    for architecture in ARCHITECTURES:
        (staged / f"{architecture}-linux").mkdir()
        for folder in ("include", "lib64"):
            (staged / f"{architecture}-linux" / folder).symlink_to(f"../{folder}")


def _files_in(root: Path) -> frozenset[str]:
    return frozenset(str(path.relative_to(root)) for path in root.rglob("*") if path.is_symlink() or path.is_file())


def _install(staged: Path, root: Path, settings: Settings, earlier: frozenset[str]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    files, present = _files_in(staged), _files_in(root)
    if foreign := sorted(files & present - earlier):
        raise InputError(Message("sdk_toolkit.in_the_way", path=root / foreign[0]))
    # Written first, so that the next run accepts the folder even if this one is interrupted.
    _write_manifest(root, settings, files | earlier)
    for name in earlier & present:
        (root / name).unlink()
    for folder in staged.iterdir():
        if folder.is_dir():
            shutil.copytree(folder, root / folder.name, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy(folder, root)
    _write_manifest(root, settings, files)


def _write_manifest(root: Path, settings: Settings, files: frozenset[str]) -> None:
    (root / MANIFEST).write_bytes(msgspec.json.encode(ToolkitManifest(settings, files), order="deterministic"))
