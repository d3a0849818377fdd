"""Calls that the page allows and the code accepts, from which everything else is varied."""

from random import Random

from aclprobe.audit.compare.outcomes import Control
from aclprobe.audit.symbolic.program import Program
from aclprobe.cases import Solver
from aclprobe.contract.call import Argument, Call, Scalar, Tensor
from aclprobe.contract.judge import Judge
from aclprobe.contract.model import Param

MAX_REPAIRS = 6


def _plain(param: Param, optional: bool) -> list[str]:
    """An ordinary argument: present, and neither empty nor a view, so that no short cut is taken."""
    name = param.name
    wishes = [f"{name} is {'not ' * optional}None"] if param.optional else []
    if param.kind == "tensor":
        wishes += [f"{name}.numel > 0", f"{name}.contiguous"]
    elif param.kind == "tensor_list":
        wishes += [f"len({name}) > 0", f"all(member.numel > 0 for member in {name})"]
    return wishes


def _guess(param: Param) -> Argument:
    tensor = Tensor((2, 2), "FLOAT", "ND")
    handles = {"tensor": tensor, "tensor_list": (tensor,), "scalar": Scalar(1.0, "FLOAT"), "dtype": "FLOAT"}
    arrays = {"int_array": (1,), "float_array": (1.0,), "bool_array": (True,), "scalar_list": (handles["scalar"],)}
    return (handles | arrays | {"string": "", "bool": False, "float": 1.0, "double": 1.0}).get(param.kind, 1)


class Controls:
    def __init__(self, judge: Judge, program: Program) -> None:
        self.judge = judge
        self.program = program
        self.solver = Solver(judge)
        self.random = Random(judge.contract.api)
        self.learnt: list[str] = []  # rules of the code that the page leaves out
        self.refused: list[Control] = []

    def find(self, optional: bool = True, also: tuple[str, ...] = ()) -> Control | None:
        """Each check that refuses a legal call is added to the rules, and the solver tries again."""
        wishes = [wish for param in self.judge.contract.params for wish in _plain(param, optional)]
        for _ in range(MAX_REPAIRS):
            call = self.solver.solve(self.random, also=[*wishes, *also, *self.learnt])
            if call is None:
                return None
            control = Control(self.program, call)
            if control.outcome.exit is None:
                return control
            self.refused.append(control)
            for each in control.taken():
                rule = each.rule()
                if rule is not None and rule.holds not in self.learnt:
                    self.learnt.append(rule.holds)
        return None

    def any_call(self) -> Control:
        """Nulls are tested first, so they can be tried on a call that is refused for something else."""
        contract = self.judge.contract
        guess = Call(contract.api, self.judge.soc, tuple(map(_guess, contract.params)))
        return self.refused[-1] if self.refused else Control(self.program, guess)
