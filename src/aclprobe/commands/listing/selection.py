"""Which contracts are listed, and their export."""

from collections.abc import Sequence
from pathlib import Path

from aclprobe.catalog import Catalog
from aclprobe.catalog.bad_pages import page_notices, readable
from aclprobe.catalog.stale_notices import stale_notices
from aclprobe.contract.overlay import contract_to_toml
from aclprobe.errors import InputError
from aclprobe.messages import Message
from aclprobe.results.folder import require_folder


def listed_apis(catalog: Catalog, names: Sequence[str], notices: list[Message]) -> list[str]:
    """The named APIs; else those of the pages, if any were given; else all."""
    pages = catalog.pages
    apis = catalog.select(names) if names or pages is None else sorted(pages.apis)
    good = readable(apis, catalog, notices)
    problems = page_notices(catalog, good) if names or pages is None else pages.problems
    notices += [problem for problem in problems if problem not in notices]
    if not good:
        raise InputError(notices[0] if notices else Message("command.no_page"))
    notices += [each for api in good for each in catalog.notices(api)] if names else stale_notices(catalog, good)
    return good


def export(catalog: Catalog, apis: Sequence[str], out: Path) -> None:
    """One TOML file per API, without its definition's rules, which are added again when it is read."""
    require_folder(out)
    files = {out / f"{api}.toml": contract_to_toml(catalog.stated(api)) for api in apis}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(Message("command.export_differs", path=path))
    out.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
