"""Noun phrases: which parameters, and which aspect of each. "x和y的shape" is two terms."""

from typing import Literal, NamedTuple

from msgspec import Struct

from aclprobe.acl.kinds import INTEGER_KINDS, LIST_KINDS, TENSOR_KINDS
from aclprobe.contract.model import Param
from aclprobe.pages.grammar.scope import AspectToken, Misread, Mode, PageScope
from aclprobe.pages.grammar.tokens import Token, Tokens
from aclprobe.rules.language import Topic

# "dims" is a rank when compared with a number, and a shape when compared with a tuple.
# "plain" is the type of a plain C value, which the prototype fixes.
Sort = Literal[
    "dtype", "format", "shape", "rank", "dims", "size", "number", "bool", "string", "tensor", "contents", "plain"
]

CONNECTIVES = frozenset({"AND", "OR", "WITH", "COMMA", "SLASH"})
# Where aspects follow each other, as in "shape的最后一维的大小", the earliest in this list is meant.
ASPECTS = (
    *(
        "PROMOTED",
        "BROADCASTED",
        "INNER_AXIS",
        "BESIDES",
        "AXES",
        "OTHER_AXES",
        "AXIS",
        "NAMED_AXES",
        "LETTER",
        "EVERY_AXIS",
        "DTYPE",
        "FORMAT",
    ),
    *("RANK", "COUNT", "DIMS", "DIM", "SHAPE", "LENGTH", "SIZE", "ELEMENT", "VALUE"),
)
_TOPICS: dict[Sort, Topic] = {"dtype": "dtype", "format": "format", "shape": "shape", "rank": "rank", "dims": "rank"}
_TOPICS |= {"size": "shape", "plain": "dtype"}
_ATTRIBUTES: dict[str, tuple[str, Sort]] = {
    "DTYPE": ("dtype", "dtype"),
    "FORMAT": ("format", "format"),
    "SHAPE": ("shape", "shape"),
    "RANK": ("rank", "rank"),
    "DIMS": ("rank", "dims"),
    "DIM": ("rank", "dims"),
    "NUMEL": ("numel", "size"),
    "COUNT": ("numel", "size"),
    "SIZE": ("numel", "size"),
}


class ClauseContext(Struct, frozen=True):
    """What a clause takes from the text around it, such as a subject that it does not name."""

    scope: PageScope
    mode: Mode = "requirement"
    subjects: tuple[Param, ...] = ()  # the parameter whose entry this is, or the subject of the clause before
    heading: tuple[Param, ...] = ()  # those that a label above names, as in "mode的使用限制："
    aspects: tuple[AspectToken, ...] = ()  # the column's, or those of the clause before
    terms: tuple["NounPhrase", ...] = ()  # the subject of the clause before, where that is a symbol or arithmetic
    status: int | None = None  # of an error row
    text: str = ""  # the whole sentence


class NounPhrase(NamedTuple):
    text: str
    sort: Sort
    params: tuple[str, ...] = ()
    loop: str = ""
    is_integer: bool = True
    vague: bool = False  # "shape大小": a count of elements, or on some pages a rank

    @property
    def topic(self) -> Topic:
        return "value" if self.text.startswith("len(") else _TOPICS.get(self.sort, "value")


class Group(Struct):
    """Parameters that share their aspects."""

    params: list[Param] = []
    aspects: list[AspectToken] = []
    collective: bool = False  # it says "the inputs" or "the outputs", and names none


def placeholder(*parts: str) -> str:
    """Text that is replaced once the whole page is read, such as the size N. See `reconcile.symbols`."""
    return f"«{':'.join(parts)}»"


def groups_of(tokens: Tokens, context: ClauseContext) -> list[Group]:
    """The groups as they are written: one may lack parameters, and one may lack aspects."""
    groups = [Group()]
    run: list[Token] = []
    for place, token in enumerate((*tokens, Token("END"))):
        if token.kind in ASPECTS:
            run.append(token)
            continue
        if run:
            groups[-1].aspects += _aspects(run)
            run = []
        if token.kind in ("PARAM", "INPUTS", "OUTPUTS", "SIBLING_PARAM"):
            if (
                place
                and tokens[place - 1].kind == token.kind == "PARAM"
                and tokens[place - 1].value.kind != token.value.kind
            ):
                raise Misread  # "x的dim" is not a list of two
            if groups[-1].aspects:
                groups.append(Group())
            _add_subject(groups[-1], token, context)
        elif token.kind == "WITH" and place == 0:
            groups.append(Group())
        elif token.kind not in CONNECTIVES and token.kind != "END":
            raise Misread
    return groups


def _add_subject(group: Group, token: Token, context: ClauseContext) -> None:
    if token.kind == "SIBLING_PARAM":
        group.collective = group.collective or not group.params
    elif token.kind == "PARAM":
        group.params.append(token.value)
    else:
        directions = ("in", "inout") if token.kind == "INPUTS" else ("out", "inout")
        own = [param for param in context.subjects if param in context.scope.tensors(*directions)]
        if not own and context.mode != "condition":  # under its own heading, a number or an array is "the input" too
            own = [param for param in context.heading if param.direction in directions]
        group.params += own or context.scope.tensors(*directions)
        group.collective = not own and len(context.scope.tensors(*directions)) != 1


def _aspects(run: list[Token]) -> list[AspectToken]:
    chosen = min(run, key=lambda token: ASPECTS.index(token.kind))
    kinds = {token.kind for token in run}
    if chosen.kind == "NAMED_AXES":
        return [("NAMED_AXES", name) for name in chosen.value]
    if chosen.kind == "SHAPE" and kinds & {"SIZE", "LENGTH"}:
        return [("NUMEL" if "SIZE" in kinds else "EXTENT", None)]
    if chosen.kind in ("DIMS", "DIM", "SHAPE") and kinds & {"VALUE", "ELEMENT"}:
        return [("DIM_VALUES", None)]  # a rank on some pages, and every size on others
    if len(kinds & {"DTYPE", "FORMAT", "SHAPE", "AXIS"}) > 1 and kinds & {"DTYPE", "FORMAT"}:
        raise Misread
    return [(chosen.kind, chosen.value if chosen.kind in ("AXIS", "AXES", "BESIDES", "LETTER") else None)]


def completed(groups: list[Group], context: ClauseContext) -> list[Group]:
    """Fills in missing parameters from the context, and missing aspects from another group or the context."""
    stated = next((group.aspects for group in groups if group.aspects), None)
    named = any(group.params for group in groups[:1])
    aspects = stated or ([] if named else list(context.aspects))
    return [
        Group(
            group.params or ([] if group.collective else list(context.subjects)),
            group.aspects or aspects,
            group.collective,
        )
        for group in groups
    ]


def terms_of(groups: list[Group]) -> list[NounPhrase]:
    if any(group.collective and group.params for group in groups):
        raise Misread  # "the inputs" seldom means every one of them
    pairs = [(p, aspect) for group in groups for p in group.params for aspect in group.aspects or [("", None)]]
    # A row that two APIs share may speak of the rank of what is a scalar in this one.
    terms = [term(p, aspect) for p, aspect in pairs if p.kind != "scalar" or aspect[0] not in ("DIMS", "RANK", "SHAPE")]
    if not terms:
        raise Misread
    return terms


def term(param: Param, aspect: AspectToken) -> NounPhrase:
    kind, name = aspect[0], param.name
    names = (name,)
    if (param.kind in LIST_KINDS and kind in ("COUNT", "LENGTH", "SIZE")) or (param.kind, kind) == ("string", "LENGTH"):
        return NounPhrase(f"len({name})", "number", names)
    if param.kind in TENSOR_KINDS:
        return _tensor_term(param, aspect)
    if kind == "DTYPE" or (param.kind == "dtype" and kind in ("", "VALUE")):
        if param.kind == "scalar_list":
            return NounPhrase("s.dtype", "dtype", names, f"s in {name}")
        text = {"scalar": f"{name}.dtype", "dtype": name}.get(param.kind)
        return NounPhrase(text, "dtype", names) if text else NounPhrase(name, "plain", names)
    if kind == "FORMAT":
        return NounPhrase(name, "plain", names)
    if param.kind == "int_array" and kind in ("SHAPE", "DIMS", "RANK"):  # an array that is a shape
        return NounPhrase(name, "shape", names) if kind == "SHAPE" else NounPhrase(f"len({name})", "dims", names)
    if param.kind == "int_array" and kind == "AXES":
        return NounPhrase("v", "number", names, f"v in {name}[{aspect[1]}]")
    if (
        kind not in ("", "VALUE", "ELEMENT")
        and not (kind == "EVERY_AXIS" and param.kind in LIST_KINDS)
        and not (kind == "SIZE" and param.kind in INTEGER_KINDS)
    ):
        raise Misread
    if param.kind in LIST_KINDS:
        sort: Sort = "bool" if param.kind == "bool_array" else "number"
        return NounPhrase(
            "v.value" if param.kind == "scalar_list" else "v", sort, names, f"v in {name}", param.kind == "int_array"
        )
    if param.kind == "scalar":
        return NounPhrase(f"{name}.value", "number", names, is_integer=False)
    if param.kind in ("bool", "string"):
        return NounPhrase(name, "bool" if param.kind == "bool" else "string", names)
    return NounPhrase(name, "number", names, is_integer=param.kind in INTEGER_KINDS)


def _tensor_term(param: Param, aspect: AspectToken) -> NounPhrase:
    (kind, axis), names = aspect, (param.name,)
    tensor, loop = ("t", f"t in {param.name}") if param.kind == "tensor_list" else (param.name, "")
    if kind in _ATTRIBUTES:
        attribute, sort = _ATTRIBUTES[kind]
        return NounPhrase(f"{tensor}.{attribute}", sort, names, loop, vague=kind == "NUMEL")
    if kind == "AXIS":
        return NounPhrase(f"{tensor}.shape[{axis}]", "size", names, loop)
    if kind == "AXES":
        return NounPhrase(f"{tensor}.shape[{axis}]", "shape", names, loop)
    if kind == "BESIDES":
        return NounPhrase(f"with_size({tensor}.shape, {axis}, 1)", "shape", names, loop)
    if kind == "NAMED_AXES" and not loop:
        return NounPhrase(placeholder("axis", tensor, str(axis)), "size", names)
    if kind == "LETTER" and not loop:
        return NounPhrase(placeholder("letter", tensor, str(axis)), "size", names)
    if kind == "EVERY_AXIS" and not loop:
        return NounPhrase("n", "size", names, f"n in {tensor}.shape")
    if kind in ("VALUE", "ELEMENT"):
        return NounPhrase(tensor, "contents", names, loop)
    if kind:
        raise Misread
    return NounPhrase(tensor, "tensor", names, loop)


def as_rank(subject: NounPhrase) -> NounPhrase:
    """Compared with a number of dimensions, a tensor and its shape both mean its rank."""
    if subject.sort not in ("tensor", "shape", "dims", "rank"):
        raise Misread
    if subject.sort == "dims":
        return subject._replace(sort="rank")
    if subject.sort == "shape" and not subject.text.endswith(".shape"):
        raise Misread
    return subject._replace(text=f"{subject.text.partition('.')[0]}.rank", sort="rank")


def paired(left: NounPhrase, right: NounPhrase) -> tuple[NounPhrase, NounPhrase, str]:
    """Two terms that can stand in one comparison, and its loop. Two lists are compared member by member."""
    if not left.loop or not right.loop:
        return left, right, left.loop or right.loop
    (first, _, firsts), (second, _, seconds) = left.loop.partition(" in "), right.loop.partition(" in ")
    if not right.text.startswith(second):
        raise Misread
    return left, right._replace(text=f"u{right.text[1:]}"), f"{first}, u in zip({firsts}, {seconds})"
