"""The text of a refusal: the rule, and the arguments that break it."""

from aclprobe.acl.call import Call
from aclprobe.contract.call_text import argument_texts, assignments
from aclprobe.contract.enforced import EnforcedRule, Enforcement
from aclprobe.contract.model import Contract, Rule
from aclprobe.rules.language import params_in


def broken_rule_message(rule: Rule, call: Call, contract: Contract) -> str:
    texts = argument_texts(call, contract)
    given = assignments({name: texts[name] for name in params_in(rule.holds, contract.params)})
    cited = rule.origin == "page" and rule.line and contract.page
    place = f" ({contract.page}, line {rule.line})" if cited else ""
    return f"{call.api}: broken rule `{rule.holds}`{place}: {given}"


def failed_check_message(check: EnforcedRule, call: Call, contract: Contract, enforcement: Enforcement) -> str:
    texts = argument_texts(call, contract)
    if check.holds is None:
        given = assignments({name: texts[name] for name in check.params})
        return f"{call.api}: the library refuses this call ({enforcement.place_of(check)}): {given}"
    given = assignments({name: texts[name] for name in params_in(check.holds, contract.params)})
    return f"{call.api}: the library checks `{check.holds}` ({enforcement.place_of(check)}): {given}"
