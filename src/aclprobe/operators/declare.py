"""The three ways to write a definition: `op`, `torch_op` and `elementwise`."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

from msgspec import structs

from aclprobe.acl.call import Tensor
from aclprobe.acl.kinds import TENSOR_KINDS
from aclprobe.contract.model import Param
from aclprobe.errors import InputError, did_you_mean
from aclprobe.messages import Message
from aclprobe.operators.data import MODERATE, STYLES, Maker
from aclprobe.operators.samples import SampleFunction
from aclprobe.operators.signature import NamedCall, parse_signature
from aclprobe.operators.tolerance import CLOSE, Tolerance
from aclprobe.rules.expression import expression_of, says_the_same

if TYPE_CHECKING:
    from typing_extensions import Unpack

DefinitionFunction = Callable[..., Any]
Layouts = Callable[[NamedCall], Mapping[str, Tensor]]
# What is asked where an input holds inf or NaN: the golden values; or what compare/nonfinite.py accepts, with or
# without NaN in results that do not depend on that element.
NonFiniteRule = Literal["exact", "contained", "spreading"]


class DefinitionOptions(TypedDict, total=False):
    """The keywords of `op`, `torch_op` and `elementwise`. docs/definitions.md explains them."""

    shapes: str | Mapping[str, str]
    rules: str | Sequence[str]
    usual: str | Sequence[str]
    computes: str | Callable[[NamedCall], Any] | None
    work: str | Callable[[NamedCall], int] | None
    samples: SampleFunction
    by_name: bool
    blocked: bool
    layouts: Layouts
    works_in_phase1: bool
    resizes: str | Sequence[str]  # the outputs that take their result's shape, which depends on the data
    strided: bool  # the function is as quick on a view as on a dense copy
    complete_rules: bool  # the function relies on `rules` and `shapes` alone, and on no rule of the page
    reads_transposed: bool  # the library reads a transposed input in place, whatever its storage shape
    opaque: Sequence[str]
    data: Mapping[str, Maker]
    styles: str | Sequence[str]
    nonfinite: NonFiniteRule
    tolerance: Tolerance | Callable[[NamedCall], Tolerance]
    inplace: bool | str
    siblings: Mapping[str, str]
    random: bool
    uses_torch: bool
    promotes: bool  # tensors and scalars are converted to their common dtype
    floating: bool  # that dtype is FLOAT where it would be an integer
    raw: str | Sequence[str]  # the operands that are not converted
    pointwise: bool  # each result depends only on the operands at its own place


@dataclass(frozen=True)
class Spec:
    """A definition as it is written, with its `DefinitionOptions` each in one form."""

    api: str
    params: tuple[Param, ...]
    function: DefinitionFunction
    place: str  # file and line
    shapes: Mapping[str, str] = field(default_factory=dict)
    rules: Sequence[str] = ()
    usual: Sequence[str] = ()
    computes: str | Callable[[NamedCall], Any] | None = None
    work: str | Callable[[NamedCall], int] | None = None
    samples: SampleFunction | None = None
    by_name: bool = False
    blocked: bool = False
    layouts: Layouts | None = None
    works_in_phase1: bool = False
    resizes: Sequence[str] = ()
    strided: bool = False
    complete_rules: bool = False
    reads_transposed: bool = False
    opaque: Sequence[str] = ()
    data: Mapping[str, Maker] = field(default_factory=dict)
    styles: Sequence[str] = ()
    nonfinite: NonFiniteRule | None = None
    tolerance: Tolerance | Callable[[NamedCall], Tolerance] = CLOSE
    siblings: Mapping[str, str] = field(default_factory=dict)
    random: bool = False
    uses_torch: bool = False
    promotes: bool = False
    floating: bool = False
    raw: Sequence[str] = ()
    pointwise: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)  # an in-place form's `out` is its first tensor
    foreign: bool = False  # from a user's file


DECLARED: dict[str, dict[str, Spec]] = {}  # by file, then by API


def api_named(name: str) -> str:
    return name if name.startswith("aclnn") else f"aclnn{name}"


def op(
    name: str | Sequence[str], signature: str, function: DefinitionFunction, **options: "Unpack[DefinitionOptions]"
) -> None:
    """Defines an API, or several alike, by a function of NumPy arrays."""
    for option in options:
        if option not in DefinitionOptions.__annotations__:
            hint = did_you_mean(option, DefinitionOptions.__annotations__)
            raise InputError(Message("definition.unknown_option", option=repr(option), hint=hint))
    if not callable(function):
        raise InputError(Message("definition.not_a_function", given=f"{function!r:.60}"))
    params = parse_signature(signature)
    inplace, fields = options.pop("inplace", False), _spec_fields(options, params)
    frame = _module_frame()
    file = frame.f_code.co_filename
    declared = DECLARED.setdefault(file, {})
    for each_name in (name,) if isinstance(name, str) else name:
        spec = _checked(Spec(api_named(each_name), params, function, f"{file}:{frame.f_lineno}", **fields))
        if inplace:
            twin = api_named(f"Inplace{spec.api.removeprefix('aclnn')}" if inplace is True else inplace)
            spec, declared[twin] = _with_inplace_form(spec, twin)
        declared[spec.api] = spec


def torch_op(
    name: str | Sequence[str], signature: str, function: DefinitionFunction, **options: "Unpack[DefinitionOptions]"
) -> None:
    """Like `op`, with a function of torch tensors."""
    options["uses_torch"] = True
    op(name, signature, function, **options)


def elementwise(
    name: str | Sequence[str], signature: str, function: DefinitionFunction, **options: "Unpack[DefinitionOptions]"
) -> None:
    """Like `op`, for operands that broadcast to the output and are promoted to one dtype."""
    tensors = [param for param in parse_signature(signature) if param.kind == "tensor"]
    inputs = [param for param in tensors if param.direction != "out"]
    shapes = [f"(() if {p.name} is None else {p.name}.shape)" if p.optional else f"{p.name}.shape" for p in inputs]
    rules = []
    if inputs and inputs[0].direction == "inout":
        rules = [f"broadcasts_to({shape}, {shapes[0]})" for shape in shapes[1:]]
    elif len(shapes) > 1:
        rules = [f"broadcastable({', '.join(shapes)})"]
    if shapes:
        options.setdefault("shapes", f"broadcast({', '.join(shapes)})" if len(shapes) > 1 else shapes[0])
    options["rules"] = [*rules, *_several(options.get("rules", ()))]
    options.setdefault("promotes", True)
    # With an integer parameter it may not be pointwise: the integer may be an axis.
    options.setdefault("pointwise", all(param.kind in ("tensor", "scalar") for param in parse_signature(signature)))
    op(name, signature, function, **options)


def _several(given: str | Sequence[str]) -> Sequence[str]:
    return (given,) if isinstance(given, str) else given


def _spec_fields(options: DefinitionOptions, params: Sequence[Param]) -> dict[str, Any]:
    """Expands the options that may be given as one string."""
    fields: dict[str, Any] = dict(options)
    if isinstance(shape := options.get("shapes"), str):
        fields["shapes"] = {param.name: shape for param in params if param.direction == "out"}
    lists = ("rules", "usual", "styles", "raw", "resizes")
    return fields | {name: _several(fields[name]) for name in lists if name in fields}


def _module_frame() -> FrameType:
    """The top-level statement that is being run, which may call `op` through helpers."""
    frame = sys._getframe()
    while frame.f_code.co_name != "<module>" and frame.f_back:
        frame = frame.f_back
    return frame


def _checked(spec: Spec) -> Spec:
    names = [param.name for param in spec.params]
    for name in (*spec.shapes, *spec.data, *spec.raw, *spec.opaque, *spec.resizes):
        if name not in names:
            hint = did_you_mean(name, names)
            raise InputError(Message("definition.not_in_signature", name=f"{name!r:.60}", hint=hint))
    expressions = {
        "rules": spec.rules,
        "usual": spec.usual,
        "shapes": spec.shapes.values(),
        "siblings": spec.siblings.values(),
        "work": [] if spec.work is None or callable(spec.work) else [spec.work],
    }
    for option, members in expressions.items():
        if not all(isinstance(member, str) for member in members):
            raise InputError(Message("definition.not_expressions", option=option))
    for name, maker in spec.data.items():
        if not callable(maker):
            raise InputError(Message("definition.not_a_maker", name=name, given=f"{maker!r:.20}"))
    for function in (spec.samples, spec.layouts):
        if function is not None and not callable(function):
            raise InputError(Message("definition.not_a_function", given=f"{function!r:.60}"))
    for style in spec.styles:
        if style not in STYLES:
            raise InputError(Message("definition.unknown_style", style=f"{style!r:.60}", known=STYLES))
    if not callable(spec.tolerance) and not isinstance(spec.tolerance, Tolerance):
        raise InputError(Message("definition.not_a_tolerance", given=f"{spec.tolerance!r:.60}"))
    if spec.nonfinite not in (None, *get_args(NonFiniteRule)):
        given, known = f"{spec.nonfinite!r:.60}", get_args(NonFiniteRule)
        raise InputError(Message("definition.unknown_nonfinite", given=given, known=known))
    return _with_defaults(spec)


def _with_defaults(spec: Spec) -> Spec:
    # With the largest numbers, inf or NaN, the result of a many-step operator depends on the order of its steps.
    simple = spec.promotes or (isinstance(spec.tolerance, Tolerance) and spec.tolerance.exact)
    styles = spec.styles or (STYLES if simple else MODERATE)
    rule: NonFiniteRule = "exact" if simple and "extreme" in styles else "contained" if spec.promotes else "spreading"
    return replace(spec, styles=styles, nonfinite=spec.nonfinite or rule)


def _with_inplace_form(spec: Spec, api: str) -> tuple[Spec, Spec]:
    """The definition and its in-place form, which writes the first output to the first tensor, as siblings."""
    target = next((param for param in spec.params if param.kind in TENSOR_KINDS and param.direction == "in"), None)
    output = next((param for param in spec.params if param.direction == "out"), None)
    if target is None or output is None:
        raise InputError(Message("definition.no_inplace_form"))
    params = tuple(structs.replace(p, direction="inout") if p is target else p for p in spec.params if p is not output)
    shape = spec.shapes.get(output.name, f"{target.name}.shape")
    rules = [rule for rule in spec.rules if output.name not in expression_of(rule).names]
    if not says_the_same(shape, f"{target.name}.shape"):
        rules.append(f"{target.name}.shape == ({shape})")
    inplace = replace(
        spec,
        api=api,
        params=params,
        shapes={name: shape for name, shape in spec.shapes.items() if name != output.name},
        rules=rules,
        usual=[rule for rule in spec.usual if output.name not in expression_of(rule).names],
        siblings={spec.api: "".join(f"{(target if p is output else p).name}, " for p in spec.params)},
        aliases={output.name: target.name},
    )
    if target.kind != "tensor":
        return spec, inplace
    alike = f"{output.name}.shape == {target.name}.shape and {output.name}.dtype == {target.name}.dtype"
    arguments = f"({''.join(f'{param.name}, ' for param in params)}) if {alike} else None"
    return replace(spec, siblings={**spec.siblings, api: arguments}), inplace
