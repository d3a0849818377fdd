"""Of all that `explain` says of a refused call: the rule that decides, and the change that suits a whole model."""

from aclprobe.acl.call import Call
from aclprobe.acl.socs import SOCS
from aclprobe.catalog import Catalog
from aclprobe.explain import Answer, Breach
from aclprobe.explain.nearest import with_other_dtype
from aclprobe.messages import Message
from aclprobe.rules.expression import expression_of


def deciding_rule(answer: Answer) -> Breach | None:
    """A framework's calls often break harmless rules of the page too, so the library's check picks among them."""
    check = answer.check
    if check is None:
        return next(iter(answer.breaches), None)
    related = [breach for breach in answer.breaches if not set(breach.params).isdisjoint(check.params)]
    if answer.basis != "source" or not check.rule:
        return next(iter(related), None)
    if not expression_of(check.rule).names:  # it refuses every call on this chip
        return None
    # The page's rule is the easier to read, where it is about the very same thing.
    topic = expression_of(check.rule).topic
    same = (each for each in related if set(each.params) == set(check.params))
    return next((each for each in same if expression_of(each.rule).topic == topic), check)


def other_dtype(call: Call, catalog: Catalog) -> Message | None:
    """Names a dtype with which the library accepts the call, and the page has nothing new against it."""
    predict = catalog.predictor(call.api, call.soc)
    broken = set(predict.judge(call).broken)
    for old, new, recast in with_other_dtype(call):
        judgement = predict.judge(recast)
        if broken.issuperset(judgement.broken) and predict(recast, judgement).status == 0:
            return Message("trace_summary.other_dtype", old=old, new=new)
    return None


def accepting_socs(call: Call, catalog: Catalog) -> tuple[str, ...]:
    """The other chips that the page lists, and that are predicted to accept the call."""
    listed = [soc for soc in SOCS if soc in catalog.contract(call.api).socs and soc != call.soc]
    moved = (Call(call.api, soc, call.args) for soc in listed)
    return tuple(
        each.soc for each in moved if catalog.predictor(each.api, each.soc)(each, catalog.judge(each)).status == 0
    )
