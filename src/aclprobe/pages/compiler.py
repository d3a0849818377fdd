"""One API of a page, as a contract."""

import re

from msgspec.structs import replace

from aclprobe.acl.dtypes import dtype_named
from aclprobe.acl.socs import SOCS
from aclprobe.contract.kinds import POINTER_KINDS
from aclprobe.contract.model import Contract, Rule
from aclprobe.pages.layout import Page
from aclprobe.pages.markup import cell_text
from aclprobe.pages.parameters import described_params, match_entries


def compile_contract(page: Page, api: str, file_name: str, digest: str) -> Contract:
    prototype = next(prototype for prototype in page.prototypes if prototype.api == api)
    part = page.part_of(api)
    entries, contradictions = match_entries(prototype, part.entries)
    params = described_params(prototype, entries)
    rules = []
    for place, param in enumerate(params):
        name = param.name
        for entry in entries[name][:1]:
            if param.kind in POINTER_KINDS and "nullptr" in cell_text(entry.notes):
                params[place] = param = replace(param, optional=True)
            if param.kind in POINTER_KINDS and not param.optional:
                rules.append(Rule(f"{name} is not None", 161001, line=entry.line))
            dtypes = [dtype_named(word) for word in re.split("[、，,]", cell_text(entry.dtype).strip("。"))]
            if all(dtypes) and param.kind in ("tensor", "scalar", "tensor_list"):
                listed = f"in ({', '.join(map(str, dtypes))})" if len(dtypes) > 1 else f"== {dtypes[0]}"
                holds = f"all(t.dtype {listed} for t in {name})" if "list" in param.kind else f"{name}.dtype {listed}"
                rules.append(Rule(holds, 161002, line=entry.line))
            if param.kind == "tensor" and cell_text(entry.format) == "ND":
                rules.append(Rule(f"{name}.format == ND", unspecified_if=f"not private({name})", line=entry.line))
            rank = re.fullmatch(r"(?:(\d)[-~]|(≤))?(\d)", cell_text(entry.shape))
            if param.kind == "tensor" and rank:
                lower = f"{rank[1]} <= " if rank[1] not in (None, "0") else ""
                holds = f"{lower}{name}.rank {'<=' if rank[1] or rank[2] else '=='} {rank[3]}"
                rules.append(Rule(holds, 161002, line=entry.line))
    socs = tuple(soc for soc in SOCS if page.support.get(soc)) or SOCS
    return Contract(
        api, tuple(params), socs, tuple(rules), contradictions=tuple(contradictions), page=file_name, sha256=digest
    )
