"""An audit from start to end."""

import time
from collections.abc import Sequence
from pathlib import Path

from aclprobe.acl.socs import DEFAULT_SOC, soc_named
from aclprobe.audit.auditor import Auditor
from aclprobe.audit.change import SourceChange
from aclprobe.audit.selection import catalog_of, select, without_prototype
from aclprobe.catalog import Sources
from aclprobe.errors import InputError
from aclprobe.forking import forked_map
from aclprobe.messages import Message
from aclprobe.results.completeness import is_checkable, require_complete, why_not_audited, with_verdict
from aclprobe.results.finding import ApiSummary, Environment, Result
from aclprobe.source.clone import BATCH, deep_analysis, open_tree
from aclprobe.source.history import head_commit


def audit(
    path: Path | str,
    apis: Sequence[str] = (),
    *,
    soc: str | None = None,
    since: str | None = None,
    sources: Sources | None = None,
) -> Result:
    """Compares the pages under `path` with their source, on `soc` or on every SoC that a page lists.

    It raises AclprobeError where the command exits 2.
    """
    result = audit_result(path, apis, soc=soc, since=since, sources=sources)
    require_complete(result)
    return result


def audit_result(
    path: Path | str,
    apis: Sequence[str] = (),
    *,
    soc: str | None = None,
    since: str | None = None,
    sources: Sources | None = None,
) -> Result:
    """As `audit`, but an incomplete result is returned too."""
    started = time.perf_counter()
    tree = open_tree(Path(path))
    soc = soc and soc_named(soc)
    sources = sources or Sources()
    pages = select(tree, apis)
    if not apis:
        pages |= without_prototype(tree, pages)
    change = None if since is None else SourceChange(tree, since, pages, is_whole=not apis)
    if not pages and not (change and change.orphaned):
        raise InputError(Message("audit.no_pages", path=path))
    commit = head_commit(tree.root)
    result = Result(command="audit", environment=Environment("source", soc or DEFAULT_SOC, commit=commit))
    if soc is not None:
        result.settings["soc"] = soc
    if change:
        pages = change.affected
        result.settings["since"] = since
        result.notices += change.notices
    # The user's overlays may name any API of the project.
    catalog = catalog_of(tree, (select(tree, ()) if sources.contracts else pages).values(), sources)
    auditor = Auditor(tree, catalog, soc, commit)
    with deep_analysis():
        audits = forked_map(lambda api: auditor.audit(api, pages[api]), list(pages), BATCH)
        lost = change.lost_rules(audits, soc, sources, BATCH) if change else {}
    for audited in audits:
        result.apis.append(audited.summary)
        result.findings += audited.findings
        result.calls += audited.summary.calls
        result.notices += audited.notices
        if audited.contract and audited.findings:
            result.contracts[audited.summary.api] = audited.contract
    for api, page in change.orphaned.items() if change else ():
        result.apis.append(ApiSummary(api, skipped="no-page", skipped_detail=Message("unchecked.page_gone", page=page)))
    for api in change.unpaged if change else ():
        result.apis.append(ApiSummary(api, skipped="no-page", skipped_detail=Message("unchecked.never_paged")))
    settled = {audited.summary.api: {holds for holds, _ in audited.settled} for audited in audits}
    unchecked = {s.api: why_not_audited(s, settled.get(s.api, ()), lost.get(s.api, ())) for s in result.apis}
    required = set(pages) if apis and not change else set()
    if change:
        # A change to an operator that the chosen SoC does not have asks for nothing.
        required = {s.api for s in result.apis if is_checkable(s) and (s.api in change.edited or lost.get(s.api))}
    result.notices = sorted(set(result.notices))
    result.seconds = time.perf_counter() - started
    return with_verdict(result, unchecked, required)
