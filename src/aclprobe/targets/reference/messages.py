"""The text of a refusal: the rule, and the arguments that break it."""

from aclprobe.contract.call import Argument, Call, Scalar, Tensor
from aclprobe.contract.language import params_in
from aclprobe.contract.model import Contract, Rule

_MEMBERS_SHOWN = 12


def broken_rule_message(rule: Rule, call: Call, contract: Contract) -> str:
    arguments = dict(zip(contract.names, call.args, strict=True))
    given = "; ".join(f"{name} is {_shown(arguments[name])}" for name in params_in(rule.holds, contract.params))
    cited = rule.origin == "page" and rule.line and contract.page
    place = f" ({contract.page}, line {rule.line})" if cited else ""
    return f"{call.api}: broken rule `{rule.holds}`{place}: {given}"


def _shown(argument: Argument) -> str:
    if argument is None:
        return "null"
    if type(argument) is Tensor:
        strides = "" if argument.contiguous else f" with strides {list(argument.view_strides)}"
        return f"{argument.dtype} {argument.format} {list(argument.shape)}{strides}"
    if type(argument) is Scalar:
        return f"{argument.dtype} {argument.value}"
    if type(argument) is tuple:
        more = ", ..." if len(argument) > _MEMBERS_SHOWN else ""
        return f"[{', '.join(map(_shown, argument[:_MEMBERS_SHOWN]))}{more}]"
    return f"{argument!r:.80}"
