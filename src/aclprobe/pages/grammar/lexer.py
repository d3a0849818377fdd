"""A sentence as tokens. Brackets and lists of dtypes or formats each become one token."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from aclprobe.acl.dtypes import dtype_named
from aclprobe.acl.formats import FORMAT_SPELLINGS
from aclprobe.contract.kinds import INTEGER_KINDS
from aclprobe.pages.grammar.idioms import CHINESE, ENGLISH
from aclprobe.pages.grammar.lexicon import DTYPE_FAMILIES, NUMBERS, ORDINALS, PHRASES
from aclprobe.pages.grammar.scope import Scope
from aclprobe.pages.products import PRODUCT_LIST, socs_named_in


class Token(NamedTuple):
    kind: str
    value: Any = None
    start: int = 0  # in the normalised sentence


class Brackets(NamedTuple):
    opening: str
    closing: str
    tokens: tuple[Token, ...]


Tokens = Sequence[Token]

MAX_SENTENCE_LENGTH = 1500  # characters; a longer one is left unread
MAX_NESTING = 8
VALUE_KINDS = ("NUMBER", "STRING", "BOOL", "DTYPES", "FORMATS", "BRACKETS", "SYMBOL")
KINDS = (
    *dict.fromkeys(kind for kinds in PHRASES for kind in kinds.split()),
    *VALUE_KINDS,
    *("PARAM", "STRAY", "AXIS", "AXES", "BESIDES", "NAMED_AXES", "NOT_ONES", "PRODUCT", "ASIDE", "FUNCTION", "UNKNOWN"),
)

_KINDS_OF_PHRASE = {
    phrase.lower().replace("_", " "): tuple(kinds.split()) for kinds, row in PHRASES.items() for phrase in row.split()
} | {"count not one": ("NOT_ONES",)}
_CHINESE_IDIOMS = [(re.compile(pattern), plainer) for pattern, plainer in CHINESE]
_ENGLISH_IDIOMS = [(re.compile(pattern, re.I), plainer) for pattern, plainer in ENGLISH]
_PUNCTUATION = str.maketrans("“”‘’「」【】–—−～", '""""""[]---~', "$")
_CJK_SPACE = re.compile(r" (?=[\u3000-\u9fff])|(?<=[\u3000-\u9fff]) ")
_DIGIT = "[零一二两三四五六七八九]"
_AXIS_WORD = r"(?:个|根)?(?:维度|维|轴)"
_AXIS_NAME = r"(?:[Cc]hannel|[Bb]atch|[NCDHWL]|NC|HW)"


def _trie(phrases: Iterable[str]) -> str:
    """A regular expression for the longest of the phrases; a flat alternation would be ten times slower."""
    branches: dict[str, list[str]] = {}
    for phrase in phrases:
        branches.setdefault(phrase[:1], []).append(phrase[1:])
    choices = [re.escape(first) + _trie(rests) for first, rests in branches.items() if first]
    if "" in branches:
        choices.append(r"(?:(?<![a-z])|(?![a-z0-9_]))")
    return f"(?:{'|'.join(choices)})"


_WORD = re.compile(
    rf"""(?P<string>"[^"]{{0,40}}"|'[^']{{0,40}}')
    |(?P<tail>(?:非|除了?)(?:第一|第0|N|batch\ ?size|batch){_AXIS_WORD}(?:[以之]?外)?(?:的?各维度)?)
    |(?P<head>非尾轴|(?:除了?|剔除掉?|去掉|去除)(?:最后一{_AXIS_WORD}|尾轴)(?:[以之]?外|后)?,?(?:的?(?:其[他余它]|各)维度?)?)
    |(?P<ends>(?P<end>最?后|前)(?P<count>[2-4两二三四])个?维度?)
    |(?P<besides>(?:除了?在?(?:维度)?|非)(?P<spared>[a-z]\w*)(?:指定的?)?(?:{_AXIS_WORD})?(?:[以之]?外|上)?,?(?:的?其[他余它]维度?)?)
    |(?P<axis>(?P<backwards>倒数)?第(?P<ordinal>\d|{_DIGIT}){_AXIS_WORD})
    |(?P<last>最后[一1]?{_AXIS_WORD}|尾轴|尾维|末维)
    |(?P<first>首轴|首维)
    |(?P<english>(?P<nth>{"|".join(ORDINALS)})\ (?:dimensions?|axis))
    |(?P<named>{_AXIS_NAME}(?:(?:[、/和与]|,?\ (?:and\ |or\ )?|,){_AXIS_NAME})*(?:轴|维度|维|\ axis|\ dimension))
    |(?P<rank>\d)-?[Dd](?![A-Za-z0-9_])
    |(?P<number>\d+(?:\.\d+)?(?:[eE]-?\d{{1,2}})?)
    |(?P<family>{"|".join(name for name in DTYPE_FAMILIES if not name.isascii())})
    |(?P<phrase>(?i:{_trie(phrase for phrase in _KINDS_OF_PHRASE if not re.fullmatch("[a-z0-9]+", phrase))}))
    |(?P<name>[A-Za-z_][A-Za-z0-9_]*)
    |(?P<other>\S)""",
    re.X | re.A,
)
# Before a bracket, these announce a value; after anything else, round brackets hold an aside.
_BEFORE_VALUE = frozenset(
    ["IS", "SUPPORT", "IN", "RANGE", "GT", "GE", "LT", "LE", "OR", "AND", "COMMA", "COLON", "PASS", "NOT", "MEET", "MUST"]
    + ["PLUS", "MINUS", "TIMES", "SLASH", "MODULO", "POWER", "OPEN"]
)
_FUNCTIONS = frozenset({"len", "rank", "dim", "size", "min", "max", "ceil", "floor", "ceildiv", "abs", "dims", "numel"})


@lru_cache(maxsize=1 << 15)
def normalised(sentence: str) -> str:
    text = _CJK_SPACE.sub("", unicodedata.normalize("NFKC", sentence).translate(_PUNCTUATION)).strip(" 。;")
    text = text if text.endswith("..") else text.removesuffix(".")
    if len(text) <= MAX_SENTENCE_LENGTH:
        for idiom, plainer in _ENGLISH_IDIOMS if text.isascii() else _CHINESE_IDIOMS:
            if idiom.search(text):  # far quicker than a substitution that finds nothing
                text = idiom.sub(plainer, text)
    return text


def tokens_of(text: str, scope: Scope) -> tuple[Token, ...]:
    """`text` is normalised."""
    words = _words(text)
    resolved: list[Token] = []
    for place, word in enumerate(words):
        if word.kind in ("NAME", "QUOTED", "ORDINAL", "BESIDES"):
            resolved += _resolve(words, place, resolved, scope)
        elif word.kind != "FILLER":
            resolved.append(word)
    return _folded(resolved)


@lru_cache(maxsize=1 << 15)
def _words(text: str) -> tuple[Token, ...]:
    """The tokens that do not depend on the API."""
    words: list[Token] = []
    position = 0
    has_product = re.search("Atlas|Ascend|昇腾|Kirin|A200I", text)
    for product in (*(PRODUCT_LIST.finditer(text) if has_product else ()), None):
        for match in _WORD.finditer(text, position, product.start() if product else len(text)):
            for kind, value in _meaning(match):
                if kind != "UNKNOWN" or not words or words[-1].kind != "UNKNOWN":
                    words.append(Token(kind, value, match.start()))
        if product:
            words.append(Token("PRODUCT", socs_named_in(product[0]), product.start()))
            position = product.end()
    return tuple(words)


def _meaning(match: re.Match[str]) -> list[tuple[str, Any]]:
    text = match[0]
    match match.lastgroup:
        case "phrase":
            return [(kind, text) for kind in _KINDS_OF_PHRASE[text.lower()] or ("FILLER",)]
        case "name":
            return [("NAME", text)]
        case "number":
            return [("NUMBER", int(text) if text.isdigit() else float(text))] if len(text) < 40 else [("UNKNOWN", text)]
        case "rank":
            return [("NUMBER", int(match["rank"])), ("DIM", text)]
        case "string":
            return [("QUOTED", text[1:-1].strip())]
        case "axis":
            ordinal = NUMBERS.get(match["ordinal"]) or int(match["ordinal"].replace("零", "0"))
            return [("AXIS", -ordinal)] if match["backwards"] else [("ORDINAL", (ordinal, match["ordinal"].isascii()))]
        case "tail" | "head":
            return [("AXES", "1:" if match["tail"] else ":-1")]
        case "ends":
            count = NUMBERS.get(match["count"], match["count"])
            return [("AXES", f":{count}" if match["end"] == "前" else f"-{count}:")]
        case "besides":
            return [("BESIDES", match["spared"])] if re.search("[除维轴]", text) else [("NOT", "非"), ("NAME", match["spared"])]
        case "last" | "first":
            return [("AXIS", -1 if match["last"] else 0)]
        case "english":
            return [("AXIS", ORDINALS[match["nth"]])]
        case "named":
            names = re.sub("[Cc]hannel", "C", re.sub("[Bb]atch", "N", text))
            return [("NAMED_AXES", tuple(re.findall("[A-Z]", names)))]
        case "family":
            return [("DTYPES", DTYPE_FAMILIES[text])]
    if text in NUMBERS:
        return [("NUMBER", NUMBERS[text])]
    return [("OPEN" if text in "([{" else "CLOSE" if text in ")]}" else "UNKNOWN", text)]


def _resolve(words: Tokens, place: int, before: Tokens, scope: Scope) -> list[Token]:
    kind, name, start = words[place]
    if kind == "ORDINAL":
        axis = scope.axis_numbered(*name)
        return [Token("UNKNOWN" if axis is None else "AXIS", axis, start)]
    if kind == "BESIDES":
        spared = scope.exactly(name)
        return [Token(kind if spared and spared.kind in INTEGER_KINDS else "UNKNOWN", name, start)]
    if kind == "QUOTED":
        param = scope.exactly(name)
        is_name = param and (not before or before[-1].kind == "WITH")
        return [Token("PARAM", param, start) if is_name else Token("STRING", name, start)]
    lower = name.lower()
    following = words[place + 1] if place + 1 < len(words) else Token("END")
    if following.value == "(" and (lower in _FUNCTIONS or (before and before[-1].kind == "DOT")):
        is_call = following.start == start + len(name) and (not scope.exactly(name) or (before and before[-1].kind == "DOT"))
        if is_call and (lower not in ("size", "dim") or (before and before[-1].kind == "DOT")):
            return [Token("FUNCTION", lower, start)]
    kinds = _KINDS_OF_PHRASE.get(lower.replace("_", " ")) if len(name) > 1 or name == "a" else None
    param = scope.exactly(name)
    if param and not (kinds is not None and _is_common_word(kinds, words[place - 1] if place else None, before, following)):
        return [Token("PARAM", param, start)]
    if kinds is not None and not (name in ("input", "output") and not scope.english and scope.loosely(name)):
        return [Token(kind, name, start) for kind in kinds]
    return [Token(*_constant(name, scope), start)]


def _is_common_word(kinds: tuple[str, ...], previous: Token | None, before: Tokens, following: Token) -> bool:
    """Whether a word such as `size`, `dim` or `input`, which also names a parameter, is not that parameter here."""
    if following.kind == "OF" or (kinds in (("INPUTS",), ("OUTPUTS",)) and following.kind == "NAME" and following.value.lower() not in ("is", "and", "or", "are", "must", "shape")):
        return True
    if kinds == ("DIMS",) and following.kind in ("DIM", "DIMS"):
        return False
    if kinds not in (("SHAPE",), ("SIZE",), ("DTYPE",), ("DIMS",), ("FORMAT",), ("LENGTH",)):
        return False
    if before and before[-1].kind in ("PARAM", "DOT", "SHAPE", "BROADCASTED", "AXIS"):
        return previous is not None and (previous.value in ("的", ".") or kinds != ("DIMS",))
    return False


def _constant(name: str, scope: Scope) -> tuple[str, Any]:
    lower = name.lower()
    if lower in ("true", "false"):
        return "BOOL", lower == "true"
    if lower in NUMBERS:
        return "NUMBER", NUMBERS[lower]
    if name.upper() in DTYPE_FAMILIES:
        return "DTYPES", DTYPE_FAMILIES[name.upper()]
    if lower != "half" and (dtype := dtype_named(lower.removesuffix("_t").replace("fp8_", "float8_").replace("fp4_", "float4_"))):
        return "DTYPES", (dtype,)
    if format_ := FORMAT_SPELLINGS.get(name.removeprefix("ACL_").removeprefix("FORMAT_")):
        return "FORMATS", (format_,)
    if param := scope.loosely(name):
        return "PARAM", param
    return ("STRAY" if scope.is_sibling_param(name) else "SYMBOL"), name


def _folded(tokens: Tokens) -> tuple[Token, ...]:
    stack: list[list[Token]] = [[]]
    for token in tokens:
        if token.kind == "OPEN" and len(stack) <= MAX_NESTING:
            stack.append([token])
        elif token.kind == "CLOSE" and len(stack) > 1:
            opening, *inner = stack.pop()
            outer = stack[-1]
            announced = not outer or outer[-1].kind in _BEFORE_VALUE or outer[-1].kind == "FUNCTION"
            is_aside = opening.value == "(" and token.value == ")" and not announced
            names = {word.kind for word in inner} <= {"PARAM", "AND", "COMMA"} and any(word.kind == "PARAM" and word.value.kind == "tensor" for word in inner)
            if names and (not outer or outer[-1].kind in ("INPUTS", "OUTPUTS")):  # "输入(x、y)"
                outer += inner
                continue
            outer.append(Token("ASIDE" if is_aside else "BRACKETS", Brackets(opening.value, token.value, tuple(inner)), opening.start))
        elif token.kind in ("DTYPES", "FORMATS"):
            _extend_list(stack[-1], token)
        else:
            stack[-1].append(token._replace(kind="UNKNOWN") if token.kind in ("OPEN", "CLOSE") else token)
    return tuple(token._replace(kind="UNKNOWN") if token.kind == "OPEN" else token for level in stack for token in level)


def _extend_list(tokens: list[Token], token: Token) -> None:
    end = len(tokens)
    while end and tokens[end - 1].kind in ("AND", "OR", "COMMA", "SLASH", "WITH", "ASIDE"):
        end -= 1
    if end and tokens[end - 1].kind == token.kind:
        asides = [gap for gap in tokens[end:] if gap.kind == "ASIDE"]
        tokens[end - 1 :] = [tokens[end - 1]._replace(value=tokens[end - 1].value + token.value), *asides]
    else:
        tokens.append(token)
