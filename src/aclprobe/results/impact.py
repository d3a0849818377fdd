"""Which calls of a traced program a finding would hit."""

from collections.abc import Sequence

from msgspec.structs import replace

from aclprobe.contract.call_text import call_text
from aclprobe.contract.call_usage import Usage
from aclprobe.contract.model import Contract
from aclprobe.results.finding import Finding, Impact, ImpactedCall
from aclprobe.results.matching import holds_for
from aclprobe.results.trial import Case

MOST_EXAMPLES = 10


def with_impact(finding: Finding, traced: Sequence[tuple[Case, Usage]], contract: Contract) -> Finding:
    """`traced` are the traced calls of the finding's API."""
    if not traced:
        return finding
    hits = [(case, usage) for case, usage in traced if _is_hit(case, finding, contract)]
    hits.sort(key=lambda hit: -hit[1].count)
    impact = Impact(
        calls=sum(usage.count for _, usage in hits),
        distinct=len({case.call for case, _ in hits}),
        traced=sum(usage.count for _, usage in traced),
        workloads=tuple(dict.fromkeys(usage.workload for _, usage in hits if usage.workload)),
        examples=tuple(ImpactedCall(call_text(case.call, contract), usage) for case, usage in hits[:MOST_EXAMPLES]),
    )
    return replace(finding, impact=impact)


def _is_hit(case: Case, finding: Finding, contract: Contract) -> bool:
    """A trigger was fitted to legal calls, or to calls that break the finding's rules. It says nothing of others."""
    judgement = case.judgement
    if finding.rules:
        broken = {rule.holds for rule in (*judgement.broken, *judgement.doubts)}
        is_of_its_kind = any(rule.holds in broken for rule in finding.rules)
    else:
        is_of_its_kind = not finding.rows or judgement.verdict in ("legal", finding.rows[0].verdict)
    return is_of_its_kind and holds_for(finding.trigger, case.call, contract)
