"""What the shim must know of each API's parameters: one letter, its code, for each."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from aclprobe.acl.kinds import Kind
from aclprobe.cache import cached_bytes
from aclprobe.catalog import Catalog
from aclprobe.catalog.bundle import GENERATED
from aclprobe.catalog.families import CORRECTIONS
from aclprobe.errors import InputError
from aclprobe.operators.registry import FAMILIES
from aclprobe.targets.native.exports import exported_apis
from aclprobe.targets.native.toolkit import Toolkit


class Parameters(msgspec.Struct, frozen=True, array_like=True):
    kinds: tuple[Kind, ...]
    rearranged: tuple[int, ...]  # the positions of the tensors that the API may put into a blocked format

    @property
    def codes(self) -> str:
        return "".join(_REARRANGED if at in self.rearranged else CODES[kind] for at, kind in enumerate(self.kinds))


Prototypes = dict[str, Parameters]

# An integer's code is its size in bytes.
CODES: dict[Kind, str] = {
    "tensor": "t",
    "tensor_list": "T",
    "scalar": "s",
    "scalar_list": "S",
    "int_array": "I",
    "float_array": "F",
    "bool_array": "B",
    "string": "z",
    "dtype": "4",
    "bool": "1",
    "int64": "8",
    "int32": "4",
    "int8": "1",
    "uint64": "8",
    "uint32": "4",
    "float": "f",
    "double": "d",
}
_REARRANGED = "r"
FORWARDED_WORDS = 72  # by the shim's `forward`
_MOST_PARAMS = FORWARDED_WORDS - 8  # the library may have a few more than the contract


def prototypes_for(toolkit: Toolkit, catalog: Catalog) -> Prototypes:
    """Leaves out an API that the toolkit's header declares in another way, since its arguments would be misread."""
    bundled = _bundled()
    prototypes = {api: bundled[api] for api in catalog.apis if api in bundled and catalog.is_as_bundled(api)}
    prototypes |= _stated(catalog, set(catalog.apis) - set(prototypes))
    suppliers = {api: path for path in reversed(toolkit.vendor_libraries) for api in exported_apis(path)}
    usable = {}
    for api, parameters in prototypes.items():
        declared = toolkit.declaration(api, str(suppliers.get(api, toolkit.lib)))
        if len(parameters.kinds) <= _MOST_PARAMS and (declared is None or declared.kinds == parameters.kinds):
            usable[api] = parameters
    return usable


def encoded(prototypes: Prototypes) -> bytes:
    return "".join(f"{api} {parameters.codes}\0" for api, parameters in prototypes.items()).encode()


def _stated(catalog: Catalog, apis: Iterable[str]) -> Prototypes:
    prototypes = {}
    for api in apis:
        with suppress(InputError):  # a page that cannot be read gives no contract
            prototypes[api] = _parameters(catalog, api)
    return prototypes


def _parameters(catalog: Catalog, api: str) -> Parameters:
    spec = catalog.definitions.spec(api)
    params = enumerate(catalog.contract(api).params if spec and spec.layouts else ())
    rearranged = tuple(at for at, param in params if param.kind == "tensor" and param.direction != "in")
    return Parameters(tuple(param.kind for param in catalog.stated(api).params), rearranged)


def _bundled() -> Prototypes:
    """Reading every contract takes seconds."""

    def read_all() -> bytes:
        catalog = Catalog()
        return msgspec.json.encode(_stated(catalog, catalog.apis))

    files = [Path(__file__), *sorted(GENERATED.glob("*.txt")), *sorted(CORRECTIONS.glob("*.toml"))]
    files += sorted(FAMILIES.glob("*/*.py"))
    return msgspec.json.decode(cached_bytes("prototypes", map(Path.read_bytes, files), read_all), type=Prototypes)
