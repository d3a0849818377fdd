"""Claims as rules, in the forms that the solver, the audit and explain expect."""

from aclprobe.acl.formats import PRIVATE_FORMATS
from aclprobe.contract.judge import ALWAYS
from aclprobe.contract.model import Rule
from aclprobe.pages.claims import Claim
from aclprobe.pages.grammar.logic import Fact
from aclprobe.pages.products import in_order

_MIRRORED = {">": "<", ">=": "<="}


def rules_of(claims: list[Claim], socs: frozenset[str]) -> list[Rule]:
    rules = []
    place = 0
    while place < len(claims):
        claim = claims[place]
        chain = _chain(claim, claims[place + 1]) if place + 1 < len(claims) else None
        place += 2 if chain else 1
        elsewhere = claim.status_line not in (None, claim.line)
        rules.append(
            Rule(
                chain or str(claim.formula),
                status=claim.statuses[0] if claim.statuses else None,
                also=claim.statuses[1:],
                socs=in_order(claim.socs) if claim.socs != socs else (),
                unspecified_if=_doubt(claim),
                line=claim.line,
                text=claim.text,
                status_line=claim.status_line if elsewhere else None,
                status_text=claim.status_text if elsewhere else None,
            )
        )
    return rules


def _chain(first: Claim, second: Claim) -> str | None:
    """A lower and an upper bound with one promise are one rule."""
    low, high = first.fact, second.fact
    if low is None or high is None or low.op not in _MIRRORED or high.op not in _MIRRORED.values():
        return None
    if (low.left, low.loop, first.socs, first.statuses, first.doubt, first.line) != (high.left, high.loop, second.socs, second.statuses, second.doubt, second.line):
        return None
    text = f"{low.right} {_MIRRORED[low.op]} {high.left} {high.op} {high.right}"
    return f"all({text} for {low.loop})" if low.loop else text


def _doubt(claim: Claim) -> str | None:
    last = claim.consequence
    doubts = [claim.doubt, last.doubt if isinstance(last, Fact) else None]
    if isinstance(last, Fact) and last.topic == "format" and last.op == "in" and "ND" in last.right:
        # ND means "no layout", so other plain formats are left open.
        tensor = last.left.removesuffix(".format")
        test = f"not private({tensor})"
        if set(last.right) & set(PRIVATE_FORMATS):
            test += f" or {last.left} in ({', '.join(last.right)})" if last.loop else ""
        doubts.append(f"all({test} for {last.loop})" if last.loop else test)
    stated = [doubt for doubt in doubts if doubt]
    return ALWAYS if ALWAYS in stated else " or ".join(stated) or None
