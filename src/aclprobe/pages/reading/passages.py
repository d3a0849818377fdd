"""Reads runs of lines. A nested line inherits the products, the subject and the condition of the line above it."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from aclprobe.acl.kinds import INTEGER_KINDS
from aclprobe.contract.model import Param, Unread
from aclprobe.pages.grammar.lexer import in_plain_characters, normalised
from aclprobe.pages.grammar.logic import Allowance, Fact, Formula, Remark, all_of, any_of, conjuncts, leaves, negation
from aclprobe.pages.grammar.pieces import Reading
from aclprobe.pages.grammar.qualifiers import HARM
from aclprobe.pages.grammar.sentences import read_sentence
from aclprobe.pages.grammar.terms import ClauseContext
from aclprobe.pages.markup.blocks import Line, Table
from aclprobe.pages.markup.products import PRODUCT_LIST, in_order, socs_named_in
from aclprobe.pages.reading import descriptions, explanations, labels, layouts, prose, remarks
from aclprobe.pages.reading.claims import Claim, Section

MAX_CONDITIONS = 16  # one inside another

_SENTENCE = re.compile(
    r"(?:“[^“”。]{0,120}”|[^。；;.(（]|[(（][^()（）]{0,300}[)）]|[(（]"
    r"|\.(?! [A-Z]| \w+ (?:is|must|and|indicates|means)\b)"
    r"|(?<=[)）])[;；](?= ?[(（]\w+[,，]))+"  # the last keeps a list of shapes together
)
# An exception that is written as a sentence of its own belongs to the sentence before it.
_BEFORE_AN_EXCEPTION = re.compile(r"[。；;] ?(?=(?:除非[^，,。；]*|[^，,。；]{1,60}除外)(?:[。；：]|$))")
_PRODUCTS = re.compile(
    rf"(?:对于|在|针对|For |On )?(?:{PRODUCT_LIST.pattern})\s*(?:上|中|场景下?)?\s*[:：,，]?\s*", re.I
)
_LABEL = re.compile(
    r"([^:：(（\[{]{1,80}(?:[(（][^()（）]{0,60}[)）])?)(?<!范围)(?<!range)(?<!支持)(?<!为)[:：]\s*|([^:：]+)[:：]\s*$"
)
_WORTH_READING = re.compile(r"[需须持能围致同空维选于]|null|shape|must|can|same|optional")
_DETAILS_FOLLOW = re.compile(r"(?:^|[,，])(?:详细|具体)(?:约束|限制|说明)?如下$")
_ONLY_ON_THIS_PRODUCT = re.compile(
    r"([\w、 ]+?)等?(?:数据类型)?仅(?:在该(?:型号|产品)[中上]?支持|支持该(?:型号|产品))$"
)
_CASE = re.compile(
    r"(?:[A-Za-z]\w*的?)?(?:数据类型|数据格式|配置|[A-Za-z0-9]) ?(?:==?|为"
    r"| is (?!.*\b(?!or |and )[a-z]+ ))[\w\"“” /、或]+(?:[(（].*[)）])?",
    re.A,
)  # "mode=1："
_BARE_DTYPES = re.compile(r"(?:(?:B?FLOAT|U?INT|COMPLEX|DOUBLE|BOOL)\d*(?:、|,? or |, |，且.*|\.?$)){2,}")
_NOT_STRIDED = re.compile(r"不支持非连续|non-contiguous tensors are not", re.I)
_VALUE_OR_LETTER = re.compile(r"""(?:-?\d+|true|false|["'“]\w+["'”]|(?-i:[A-Z]\w?))(?:[(（]\w+[)）])?""", re.I | re.A)
_SUBJECT = re.compile(
    r"(\w+)\b(?![^，,]*的|.*(?:参数|张量|[Tt]ensor|结果|数据|矩阵|说明|格式|标记|梯度|值)$|.*是否)"
    r"(?:[一-鿿]| [a-z]+s\b)",
    re.A,
)
_LIST_OF_NULLS = re.compile(r"以下[入参数]{2}(?:为|须传)空[:：].")
_HAS_A_CONDITION = re.compile(r"当(?!前)|若|如果|(?<!同)时|否则|\b(?:if|when|otherwise)\b", re.I)
_ADDS_TO_A_CASE = re.compile(r"(?:若|如果).*[也还](?:必须|需|须|应|要)")  # "A时，传入x；若B，y也必须传入"
_ALTERNATIVES = re.compile(r"任一|任意一|之一|any of|one of", re.I)


class Inherited(Struct, frozen=True):
    """What a line inherits from the lines above it."""

    context: ClauseContext
    socs: frozenset[str]
    cases: Mapping[str, tuple[str, int]]  # the names that the page gives to the ranks of a tensor
    per_product: bool = False
    condition: Formula | None = None
    under_unread: bool = False  # under a condition or a label that was not understood
    lead_in: str = ""  # the line that announces this one
    demands_only: bool = False  # in a description, only a sentence worded as a demand is a rule
    opens_description: bool = False  # the first sentence of an entry says what the parameter is


class ReadSoFar(Struct):
    """What has been read so far for one API."""

    claims: list[Claim] = []
    unread: list[Unread] = []
    tables: list[tuple[Table, Inherited, Section]] = []

    def not_understood(self, line: int, text: str, frame: Inherited, section: Section) -> None:
        named = _params_named(text, frame.context)
        params = tuple(dict.fromkeys(param.name for param in (*frame.context.subjects, *named)))
        socs = in_order(frame.socs) if frame.per_product else ()
        self.unread.append(Unread(line, section, params, socs, frame.context.status, text))


def _params_named(text: str, context: ClauseContext) -> list[Param]:
    return [param for word in re.findall(r"\w+", text, re.A) if (param := context.scope.exactly(word))]


def read_passage(blocks: Sequence[Line | Table], outer: Inherited, section: Section, so_far: ReadSoFar) -> None:
    above: list[tuple[Line, Inherited, bool]] = []  # the flag: it also applies to the lines at its own depth
    for place, block in enumerate(blocks):
        is_lead_in = isinstance(block, Line) and block.text.endswith((":", "："))
        while above and block.depth <= above[-1][0].depth:
            parent, _, governs_siblings = above[-1]
            if governs_siblings and block.depth == parent.depth and block.socs == parent.socs and not is_lead_in:
                break
            above.pop()
        frame = above[-1][1] if above else outer
        if block.socs is not None:
            frame = replace(frame, socs=outer.socs & block.socs, per_product=True)
        if isinstance(block, Table):
            so_far.tables.append((block, frame, section))
        elif block.is_formula or (block.fenced and section == "constraints"):
            continues = place and isinstance(last := blocks[place - 1], Line) and (last.fenced or last.is_formula)
            if section != "function" and frame.socs and not continues:
                so_far.not_understood(block.number, block.text, frame, section)
        elif not block.fenced or section != "function":
            frame = replace(frame, opens_description=outer.opens_description and not place)
            following = blocks[place + 1].depth if place + 1 < len(blocks) else -99
            is_heading = block.depth < 0 and section == "constraints"
            leads = is_lead_in or is_heading or (following > block.depth and not block.text.endswith(("。", ".", "；")))
            inner = _read_line(block, frame, outer, section, so_far, leads)
            above.append((block, replace(inner, lead_in=block.text), is_lead_in and following == block.depth))


def _read_line(
    line: Line, frame: Inherited, outer: Inherited, section: Section, so_far: ReadSoFar, leads: bool
) -> Inherited:
    """Returns what the lines under it inherit."""
    sentences = [
        sentence.strip().removeprefix("•").strip()
        for sentence in _SENTENCE.findall(_BEFORE_AN_EXCEPTION.sub("，", line.text))
        if sentence.strip(" .")
    ]
    conditions: list[Formula | None] = []
    for place, sentence in enumerate(sentences):
        if products := _PRODUCTS.match(sentence):
            frame = replace(frame, socs=outer.socs & socs_named_in(products[0]), per_product=True)
            sentence = sentence[products.end() :]
        if not frame.socs and not _ONLY_ON_THIS_PRODUCT.match(sentence):
            continue
        full_sentence = sentence
        if frame.per_product and (exclusive := _ONLY_ON_THIS_PRODUCT.match(sentence)):
            elsewhere = replace(frame, socs=outer.socs - frame.socs)
            _read(f"不支持{exclusive[1]}", full_sentence, line, elsewhere, section, so_far, [])
            continue
        if frame.per_product and _BARE_DTYPES.fullmatch(sentence):
            sentence = f"data type can be {sentence}" if sentence.isascii() else f"数据类型支持{sentence}"
        if _explains_a_value(sentence, frame):
            frame = replace(frame, under_unread=True, opens_description=False)
            continue
        if section != "errors" and not leads and _is_a_remark(in_plain_characters(sentence)):
            so_far.claims += _allowances(sentence, line, frame, section)
            conditions = [None] if _HAS_A_CONDITION.search(sentence) else conditions
            frame = replace(frame, opens_description=False)
            continue
        if section != "errors":
            sentence = layouts.with_case_spelled_out(remarks.without_glossary(sentence), frame.context, frame.cases)
        while (label := _LABEL.match(sentence)) and not _LIST_OF_NULLS.match(sentence):
            frame = _under(label[1] or label[2], line, frame, section, so_far)
            if _VALUE_OR_LETTER.fullmatch(label[1] or label[2]):  # its meaning follows
                frame = replace(frame, opens_description=True)
            sentence = sentence[label.end() :]
        if sentence and leads and place == len(sentences) - 1:
            return _under(sentence, line, frame, section, so_far)
        if sentence:
            # Within a case, a sentence without a condition may go on with the narrower case before it.
            goes_on = frame.condition is not None and bool(conditions) and not _HAS_A_CONDITION.search(sentence)
            goes_on = goes_on or (bool(conditions) and _ADDS_TO_A_CASE.match(sentence) is not None)
            own = replace(frame, under_unread=True) if goes_on else frame
            conditions = _read(sentence, full_sentence, line, own, section, so_far, conditions).conditions or conditions
            frame = replace(frame, opens_description=False)
    return replace(frame, under_unread=frame.under_unread or bool(conditions))


def _is_a_remark(sentence: str) -> bool:
    return explanations.is_a_remark(sentence) or remarks.binds_nobody(sentence)


def _allowances(remark: str, line: Line, frame: Inherited, section: Section) -> list[Claim]:
    """A remark on what happens without an argument shows that it may be null."""
    formulas = read_sentence(remark, frame.context).formulas
    nullable = [formula for formula in formulas if isinstance(formula, Allowance) and formula.what == "optional"]
    return [Claim(formula, frame.socs, section, line.number, remark, frame.per_product) for formula in nullable]


def _explains_a_value(sentence: str, frame: Inherited) -> bool:
    subjects = frame.context.subjects
    has_modes = len(subjects) == 1 and subjects[0].kind in (*INTEGER_KINDS, "string", "bool")
    return has_modes and explanations.explains_a_value(in_plain_characters(sentence), frame.context.scope)


def _under(label: str, line: Line, frame: Inherited, section: Section, so_far: ReadSoFar) -> Inherited:
    """What is inherited from a label such as "x的约束：" or "当mode为1时："."""
    if frame.demands_only and prose.is_worded_as_demand(label):
        return replace(frame, demands_only=False, under_unread=False)
    if section != "errors" and labels.names_only_a_topic(label):
        return frame
    if label.isdigit() and frame.context.aspects:  # in the shape column, "4: the corners" explains a size
        return replace(frame, under_unread=True)
    if _CASE.fullmatch(case := label.removesuffix("场景")):
        label = f"当{case}时"
    if section == "errors" and re.match("当|如果|若|When|If", label):
        reading = replace(read_sentence(label, replace(frame.context, mode="requirement")), context=None)
    else:
        reading = _read(label, label, line, frame, section, so_far, [], is_label=True)
    if (
        section == "errors" and re.search("不(?:满足|符合)", label) and not reading.conditions
    ):  # the requirements follow
        return replace(frame, context=replace(frame.context, mode="requirement"), under_unread=bool(reading.leftovers))
    if _DETAILS_FOLLOW.search(label) and not reading.conditions:
        return frame
    if reading.leftovers or None in reading.conditions or _ALTERNATIVES.search(label):
        return replace(frame, under_unread=frame.under_unread or not frame.demands_only)
    if frame.condition and len(list(leaves(frame.condition))) >= MAX_CONDITIONS:
        return replace(frame, under_unread=True, condition=None)
    own = [condition for condition in reading.conditions[-1:] if condition]
    outer = conjuncts(frame.condition) if frame.condition else []
    conditions = [*(each for each in outer if not any(_excludes(new, each) for new in own)), *own]
    context = reading.context or frame.context
    if not reading.conditions and (named := set(_params_named(label, context)) & set(context.subjects)):
        context = replace(context, heading=tuple(param for param in context.subjects if param in named))
    return replace(frame, context=context, condition=all_of(conditions) if conditions else None)


def _excludes(first: Formula, second: Formula) -> bool:
    """Then the two are cases side by side, and not one inside the other."""
    if not isinstance(first, Fact) or not isinstance(second, Fact) or not first.op == second.op == "in":
        return False
    return first.left == second.left and set(first.right).isdisjoint(second.right)


def _read(
    sentence: str,
    full_sentence: str,
    line: Line,
    frame: Inherited,
    section: Section,
    so_far: ReadSoFar,
    earlier: list[Formula | None],
    is_label: bool = False,
) -> Reading:
    if section == "errors" and prose.is_about_the_machine(sentence, bool(_params_named(sentence, frame.context))):
        return Reading()
    if frame.demands_only and not _WORTH_READING.search(sentence):
        reading = Reading(leftovers=[sentence])
    else:
        reading = read_sentence(sentence, frame.context, earlier)
    formulas, leftovers, is_set_aside = reading.formulas, reading.leftovers, False
    if frame.under_unread or (section == "function" and _only_describes(sentence, frame)):
        said = [formula for formula in formulas if not isinstance(formula, Allowance)]
        formulas = [formula for formula in formulas if isinstance(formula, Allowance) and formula.what == "optional"]
        leftovers = [*leftovers, *([normalised(sentence)] if said else [])]
        is_set_aside = bool(said) and section != "function" and not prose.is_example(sentence)
    for formula in formulas:
        conditional = any_of([negation(frame.condition), formula]) if frame.condition else formula
        statuses = (frame.context.status,) if frame.context.status else ()
        for part in conjuncts(conditional):
            so_far.claims.append(
                Claim(part, frame.socs, section, line.number, full_sentence, frame.per_product, statuses=statuses)
            )
    if is_set_aside or _is_unread(sentence, replace(reading, leftovers=leftovers), frame, section, is_label):
        so_far.not_understood(line.number, full_sentence, frame, section)
    return reading


def _is_unread(sentence: str, reading: Reading, frame: Inherited, section: Section, is_label: bool) -> bool:
    """A sentence is unread unless each of its clauses gave a formula, or is known to state no constraint."""
    said = [leaf for formula in reading.formulas for leaf in leaves(formula)]
    has_remark = any(isinstance(leaf, Remark) for leaf in said)
    if section == "errors":
        return bool(reading.leftovers) or has_remark or not (said or is_label)
    if prose.is_example(sentence) or (section == "function" and _only_describes(sentence, frame)):
        return False
    if has_remark and descriptions.limits_what_rules_cannot_see(sentence) and not _repeats_the_table(sentence, frame):
        return True
    if is_label and None in reading.conditions and HARM.search(sentence):
        return True
    if is_label and not said and labels.only_announces(sentence):
        return False
    # A label that was understood gives its subject or condition to the lines under it. A sentence must say something.
    clauses = reading.leftovers if said or (is_label and not reading.leftovers) else [in_plain_characters(sentence)]
    may_be_a_name = (frame.opens_description or is_label) and not _has_a_param_as_subject(sentence, frame.context)
    is_conditional = not is_label and bool(frame.condition or reading.conditions)
    return not all(
        descriptions.states_no_constraint(
            clause, frame.context.scope, may_be_a_name=may_be_a_name, is_label=is_label, is_conditional=is_conditional
        )
        for clause in clauses
    )


def _has_a_param_as_subject(sentence: str, context: ClauseContext) -> bool:
    """As in "x单调". Unlike "x的梯度", that is no name."""
    opening = _SUBJECT.match(sentence)
    return opening is not None and context.scope.exactly(opening[1]) is not None


def _only_describes(sentence: str, frame: Inherited) -> bool:
    return frame.demands_only and not prose.is_worded_as_demand(sentence)


def _repeats_the_table(sentence: str, frame: Inherited) -> bool:
    """A view with gaps is unspecified wherever the table does not allow it."""
    subjects = frame.context.subjects
    return bool(_NOT_STRIDED.search(sentence) and subjects) and not any(param.strided for param in subjects)
