"""What to tell the user of the bundled corrections of many APIs."""

from collections.abc import Iterable

from aclprobe.catalog.catalog import Catalog, first_apis
from aclprobe.messages import Message

_MOST_IN_FULL = 3


def stale_notices(catalog: Catalog, apis: Iterable[str]) -> list[Message]:
    """A few notices in full. Many stale corrections become one notice, which counts them and names the first APIs."""
    apis = list(apis)
    others = [notice for api in apis for notice in catalog.overlay_notices(api)] + catalog.source_notices(apis)
    others += catalog.definition_notices(apis)
    by_api = {api: notices for api in apis if (notices := catalog.stale_corrections(api))}
    every = [notice for notices in by_api.values() for notice in notices]
    if len(every) <= _MOST_IN_FULL:
        return every + others
    return [Message("stale_corrections.many", count=len(every), n=len(by_api), apis=first_apis(list(by_api))), *others]
