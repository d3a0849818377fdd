"""Layouts such as BSND: the argument that chooses one, and the shapes and conditions that their names stand for."""

import re
from collections.abc import Iterable, Mapping, Sequence

from aclprobe.contract.model import Param
from aclprobe.pages.grammar.lexer import in_plain_characters
from aclprobe.pages.grammar.logic import Fact, Formula, ShapePatterns, any_of
from aclprobe.pages.grammar.terms import ClauseContext, placeholder
from aclprobe.pages.markup.layout import ParamEntry

_LAYOUT = r"(?:BSH|SBH|BSND|BNSD|SBND|TND|NTD)"
_LIST_OF_LAYOUTS = re.compile(rf"(?:\[{_LAYOUT}\][、,]? ?)+")
_IN_A_LAYOUT = re.compile(
    rf"在?({_LAYOUT}) ?(?:(?:场景|格式|排布){{1,2}}(?:下|时|(?=[:：必]|$))[,，]?|(?=[:：] ?[(\[（]))"
)
_CASE_OF_A_RANK = re.compile(r"([A-Z]+非?合轴|[二三四]维输入)[:：] ?(?=([(\[（][^()（）\[\]]*[)\]）])$)")
_CASE_BY_SHAPE = re.compile(
    r"[若当](\w+?)(?:的维度)?不?采用[A-Z]+合轴，即"
    r"(?:\1的输入shape为)?([(\[][\w, ]+[)\]])时?(?=：?$)",
    re.A,
)
_ONLY_LAYOUT = re.compile(rf"^[A-Za-z、]+数据排布格式仅支持({_LAYOUT})(?=,|$)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SIDES = {"q": "query", "query": "query", "k": "key", "kv": "key", "key": "key", "v": "key", "value": "key"}


def _side(name: str) -> set[str]:
    return {_SIDES[word.lower()] for word in _WORD.findall(name) if word.lower() in _SIDES}


def layout_argument(params: Iterable[Param], subjects: Sequence[Param]) -> Param | None:
    """The string that names the layout of the subjects. Some APIs have one for the query and one for the keys."""
    found = [p for p in params if p.kind == "string" and "layout" in p.name.lower() and "softmax" not in p.name.lower()]
    sides = {side for subject in subjects for side in _side(subject.name)}
    if len(found) > 1:
        found = [param for param in found if len(sides) == 1 and _side(param.name) == sides]
    return found[0] if len(found) == 1 else None


def shapes_of_layouts(tensor: Param, cell: str, params: Iterable[Param]) -> list[Formula]:
    """For a cell such as "[BNSD]、[BSH]". Empty for any other."""
    text = in_plain_characters(cell)
    if not _LIST_OF_LAYOUTS.fullmatch(text):
        return []
    shapes = {name: tuple(placeholder("size", letter) for letter in name) for name in re.findall(_LAYOUT, text)}
    argument = layout_argument(params, [tensor])
    if argument is None:
        return [ShapePatterns(tensor.name, tuple(shapes.values()))]
    ranks = tuple(sorted({str(len(name)) for name in shapes}))
    formulas: list[Formula] = [Fact(f"{tensor.name}.rank", "in", ranks, "rank", (tensor.name,), is_integer=True)]
    for name, shape in shapes.items():
        other_layout = Fact(argument.name, "not in", (repr(name),), "value", (argument.name,))
        formulas.append(any_of([other_layout, ShapePatterns(tensor.name, (shape,))]))
    return formulas


def cases_of_ranks(params: Iterable[Param], entries: Mapping[str, list[ParamEntry]]) -> dict[str, tuple[str, int]]:
    """A page names cases by the rank of its first tensor: "BS合轴：(T,H)". Each name, with that tensor and rank."""
    for param in params:
        lines = [line for entry in entries[param.name] for line in entry.shape]
        ranks = {m[1]: len(re.split("[,，]", m[2])) for line in lines if (m := _CASE_OF_A_RANK.match(line.text))}
        if param.kind == "tensor" and not param.optional and 1 < len(lines) == len(set(ranks.values())):
            return {name: (param.name, rank) for name, rank in ranks.items()}
    return {}


def with_case_spelled_out(sentence: str, context: ClauseContext, cases: Mapping[str, tuple[str, int]]) -> str:
    """Writes the name of a case that opens the sentence, such as "TND场景下", as a condition on an argument."""
    if (named := _CASE_OF_A_RANK.match(sentence)) and named[1] in cases:
        tensor, rank = cases[named[1]]
        is_its_own = [subject.name for subject in context.subjects] == [tensor]
        return f"{'' if is_its_own else f'当{tensor}为{rank}维时，'}shape为{named[2]}"
    if by_shape := _CASE_BY_SHAPE.match(sentence):
        return f"当{by_shape[1]}为{by_shape[2].count(',') + 1}维时{sentence[by_shape.end() :]}"
    if (only := _ONLY_LAYOUT.match(sentence)) and (argument := layout_argument(context.scope.params, ())):
        return f'{argument.name}仅支持"{only[1]}"{sentence[only.end() :]}'
    layout = _IN_A_LAYOUT.match(sentence)
    argument = layout and layout_argument(context.scope.params, context.subjects)
    if not layout or not argument:
        return sentence
    rest = sentence[layout.end() :]
    if re.match(r"[:：] ?[(\[（]", rest):  # "TND: [T, N, D]"
        return f'当{argument.name}为"{layout[1]}"时，shape为{rest[1:]}' if context.subjects else sentence
    return f'当{argument.name}为"{layout[1]}"时{"，" if rest and rest[0] not in ":：" else ""}{rest}'
