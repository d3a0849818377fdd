"""Uses of the standard library that can be told only from their syntax: std::bind, and changing a string's case."""

from aclprobe.source.cpp.syntax import Syntax
from aclprobe.source.symbolic.containers import spanned
from aclprobe.source.symbolic.models.call import LibraryCall, LibraryModel
from aclprobe.source.symbolic.terms import Value, is_op, make
from aclprobe.source.symbolic.values import Cell, Closure, Instance

_CASES = {"toupper": "upper", "tolower": "lower"}


def _bind(call: LibraryCall) -> Value:
    """A method with its object, as a lambda that calls it."""
    match call.nodes, call.values:
        case [("&", ("name", _, method, _), _), _], [_, Instance() as instance]:
            body = ("return", ("call", ("member", ("name", "", "bound", ""), method, "", 0), (), 0), 0)
            frame = call.state.stack.frame
            return Closure((), body, frame.module, frame.within, None, [{"bound": Cell(instance)}])
    return NotImplemented


def case_given_by(node: Syntax, letter: object) -> str | None:
    """The case, "upper" or "lower", if all that the code does is to give it to a letter."""
    match node:
        case ("block", (inner,), _) | ("do" | "return", inner, _) | ("cast", _, inner):
            return case_given_by(inner, letter)
        case ("assign", "", ("name", "", name, ""), inner) if name == letter:
            return case_given_by(inner, letter)
        case ("call", ("name", _, name, _), (("name", "", given, "") | ("cast", _, ("name", "", given, "")),), _):
            return _CASES.get(name) if given == letter else None
    return None


def in_case(case: str, text: Value) -> Value:
    return make(case, text.args[0] if is_op(text, "text") else text)


def _transform(call: LibraryCall) -> Value:
    """Of a whole string, in place."""
    match call.nodes:
        case [("call", ("member", source, *_), *_), _, ("call", ("member", target, "begin", *_), *_), change]:
            text = spanned(*call.values[:2]) if source == target else None
            if change[0] == "lambda" and change[1]:
                case = case_given_by(change[2], change[1][0].name)
            else:
                case = _CASES.get(change[2]) if change[0] == "name" else None
            if case and text is not None:
                call.caller.write(target, in_case(case, text))
                return None
    return NotImplemented


IDIOMS: dict[str, LibraryModel] = {"bind": _bind, "transform": _transform}
