"""Goes on past the pages that cannot be read, and tells of them."""

import re
from collections.abc import Sequence

from aclprobe.catalog.catalog import Catalog
from aclprobe.errors import InputError
from aclprobe.messages import Message

_MOST_OTHER_PAGES = 3


def readable(apis: Sequence[str], catalog: Catalog, notices: list[Message]) -> list[str]:
    """One bad page among many does not stop the rest."""
    good, problems = [], []
    for api in apis:
        try:
            if not catalog.is_as_bundled(api):
                catalog.contract(api)
            good.append(api)
        except InputError as error:
            problems.append(error.reason)
    if problems and not good:
        raise InputError(problems[0])
    notices += problems
    return good


def _apis_in(value: object) -> list[str]:
    """The APIs that a message's values name, such as by a page's file name."""
    if isinstance(value, Message) and value.key:
        return [api for inner in value.values.values() for api in _apis_in(inner)]
    return re.findall(r"aclnn[A-Za-z0-9]+", str(value))


def page_notices(catalog: Catalog, apis: Sequence[str]) -> list[Message]:
    """The bad pages: each one that is named for an API being checked, and a few of the rest."""
    problems, checked = catalog.pages.problems if catalog.pages else [], set(apis)
    others = [problem for problem in problems if checked.isdisjoint(_apis_in(problem))]
    if len(others) <= _MOST_OTHER_PAGES:
        return list(problems)
    named = [problem for problem in problems if problem not in others]
    return [*named, Message("campaign.other_pages", count=len(others))]
