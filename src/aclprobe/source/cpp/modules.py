"""What each file declares, and which declaration a name means from where it is used."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from os.path import splitext

from tree_sitter import Node

from aclprobe.messages.message import Message
from aclprobe.source.cpp import syntax
from aclprobe.source.cpp.build import build_macros
from aclprobe.source.cpp.directives import read_directives
from aclprobe.source.cpp.macros import Expander, Macro, TooComplex, words_of
from aclprobe.source.cpp.syntax import Syntax, Type, Variable, line_of, parts_of, split_name, text_of
from aclprobe.source.cpp.tree import SOURCE_SUFFIXES, Tree, is_under, operator_folder

TOOLKIT = "<toolkit>"
# The audit has its own model of these headers, so it skips the copies and stubs of them that clones carry.
_TOOLKIT_HEADER = re.compile(
    r"(.*/)?(opdev|aclnn|acl|aclnn_kernels|aclnnop|log|register|graph|exe_graph|tiling|platform|util|runtime|hccl|base"
    r"|op_common|atvoss|err|toolchain|external|ascendc|adv_api|kernel_tiling|nlohmann|version)/.*"
    r"|(securec|aclnn_util|kernel_operator|platform_info|op_log|dlog_pub|aclnnInner_\w+)\.h|\w+"
)
_CONTAINERS = frozenset({"namespace_definition", "linkage_specification", "declaration_list", "template_declaration"})
_FIXED_MACROS = frozenset(
    {"IMPL_OP_OPTILING", "ACLNN_API", "REGISTER_TILING_TEMPLATE", "REGISTER_OPS_TILING_TEMPLATE"}
    | {f"REGISTER_TILING_TEMPLATE_{suffix}" for suffix in ("WITH_ARCH", "WITH_SOCVERSION", "FIA")}
)


@dataclass(eq=False)
class Function:
    name: str
    scopes: tuple[str, ...]  # the namespaces and classes around it
    node: Node
    declarator: Node
    returns: Type
    module: "Module"

    @cached_property
    def owner(self) -> str:
        """Its class or namespace."""
        return "".join(self.scopes[-1:])

    @property
    def line(self) -> int:
        return line_of(self.declarator)

    @cached_property
    def params(self) -> tuple[Variable, ...]:
        return syntax.parameters(self.declarator)

    @property
    def is_variadic(self) -> bool:
        return any(param.is_pack for param in self.params[-1:])

    @cached_property
    def template_params(self) -> tuple[Variable | None, ...]:
        """None for one that is a type."""
        parent = self.node.parent
        listed = parent.child_by_field_name("parameters") if parent and parent.type == "template_declaration" else None
        return tuple(
            None if "type_param" in node.type else syntax.variable(node, node.child_by_field_name("declarator"))
            for node in (listed.named_children if listed else ())
        )

    @cached_property
    def body(self) -> Syntax:
        return syntax.statement(self.node.child_by_field_name("body"))

    @cached_property
    def initializers(self) -> list[tuple[str, tuple[Syntax, ...]]]:
        lists = [child for child in self.node.children if child.type == "field_initializer_list"]
        return [
            (
                split_name(text_of(entry.children[0]))[1],
                tuple(map(syntax.expression, entry.children[-1].named_children)),
            )
            for listed in lists
            for entry in listed.named_children
        ]


@dataclass(eq=False)
class Class:
    name: str
    scopes: tuple[str, ...]  # those around its members, so the last is its own name
    bases: list[Type]
    module: "Module"
    line: int
    members: list[tuple[Node, Node]] = field(default_factory=list)

    @cached_property
    def fields(self) -> list[Variable]:
        return [syntax.variable(*member) for member in self.members]

    def declares(self, name: str) -> bool:
        """Whether it has a prototype of this method."""
        return any(each.scopes == self.scopes for each in self.module.declarations.prototypes.get(name, ()))


class Module:
    """One file, preprocessed with the macros of its own includes."""

    def __init__(self, project: "Project", file: str, text: str) -> None:
        self.project = project
        self.file = file
        self.includes: list[Module] = []
        self.macros: dict[str, Macro] = {}
        self._text = text
        self.words: frozenset[str] = frozenset()
        self.constants: dict[str, object] = {}  # the values of `variables`, once known

    def read(self) -> None:
        self._text, self.macros = read_directives(self._text, self._include, self.project.build_macros)
        self.words = frozenset(words_of(self._text))

    @property
    def code(self) -> str:
        """Without comments, directives and inactive arms. Macros are not expanded."""
        return self._text

    def _include(self, name: str) -> dict[str, Macro]:
        if _TOOLKIT_HEADER.fullmatch(name) and "op_api/" not in name and not name.startswith("."):
            return {}
        file = self.project.tree.resolve(name, self.file)
        if file is None:
            if "op_kernel" not in name and not re.search(r"tiling_(key|data|struct)|_struct\.h|_dag\.h", name):
                self.project.absent.setdefault(name, self.file)
            return {}
        self.includes.append(self.project.module(file))
        return self.includes[-1].macros

    @cached_property
    def closure(self) -> list["Module"]:
        """Itself and all that it includes, the nearest first."""
        found = [self]
        for module in found:
            found += [included for included in dict.fromkeys(module.includes) if included not in found]
        return found

    @cached_property
    def declarations(self) -> "Declarations":
        own = {name: macro for name, macro in self.macros.items() if name not in _FIXED_MACROS}
        try:
            code = Expander(self.project.toolkit.macros | own).expand(self._text)
        except TooComplex:
            self.project.tree.notice(Message("source_file.macro_too_complex", file=self.file))
            code = ""
        # A macro that ends in a brace leaves its semicolon before an `else`.
        code = re.sub(r"\}([ \n]*);(?=\s*else\b)", r"}\1", code)
        root = syntax.parse(syntax.without_false_templates(code.replace("->operator[](", "->at(")))
        if root.has_error:
            self.project.tree.notice(Message("source_file.syntax_error", file=self.file, line=_first_error(root)))
        return Declarations(self, root)


def _first_error(node: Node) -> int:
    while not node.is_error and (broken := [child for child in node.children if child.has_error]):
        node = broken[0]
    return line_of(node)


class Declarations:
    def __init__(self, module: Module, root: Node) -> None:
        self.module = module
        self.functions: dict[str, list[Function]] = {}
        self.prototypes: dict[str, list[Function]] = {}
        self.classes: dict[str, list[Class]] = {}
        self.variables: dict[str, tuple[Node, Node]] = {}
        self.enumerators: dict[str, tuple[Node | None, int]] = {}  # the last value written, and how far past it
        self.aliases: dict[str, Type] = {}
        self._collect(root, (), None)

    def _collect(self, parent: Node, scopes: tuple[str, ...], within: Class | None) -> None:
        for node in parent.named_children:
            kind = node.type
            if kind in _CONTAINERS or kind == "ERROR":
                name = text_of(node.child_by_field_name("name")) if kind == "namespace_definition" else ""
                self._collect(node, scopes + parts_of(name), within)
            elif kind in ("function_definition", "declaration", "field_declaration"):
                self._type(node.child_by_field_name("type"), "", scopes)
                for declarator in node.children_by_field_name("declarator"):
                    self._declare(node, declarator, scopes, within)
            elif kind in ("alias_declaration", "type_definition"):
                name = text_of(node.child_by_field_name("name") or node.child_by_field_name("declarator"))
                if not self._type(node.child_by_field_name("type"), name, scopes):
                    self.aliases[name] = syntax.type_named(text_of(node.child_by_field_name("type")))
            else:
                self._type(node, "", scopes)

    def _type(self, node: Node | None, alias: str, scopes: tuple[str, ...]) -> bool:
        body = node and node.type.endswith("_specifier") and node.child_by_field_name("body")
        if not (node and body):
            return False
        name = alias or split_name(text_of(node.child_by_field_name("name")))[1]
        if node.type == "enum_specifier":
            written, offset = None, 0
            is_scoped = any(child.type in ("class", "struct") for child in node.children)
            for member in body.named_children:
                if value := member.child_by_field_name("value"):
                    written, offset = value, 0
                label = text_of(member.child_by_field_name("name"))
                # A member of an `enum class` is looked up by its name alone only if nothing else has that name.
                self.enumerators[f"{name}::{label}"] = self.enumerators[f"enum::{label}" if is_scoped else label] = (
                    written,
                    offset,
                )
                offset += 1
            self.aliases[name] = Type("int64_t")
        else:
            clauses = [child for child in node.children if child.type == "base_class_clause"]
            bases = [base for clause in clauses for base in clause.named_children if base.type != "access_specifier"]
            types = [syntax.type_named(text_of(base)) for base in bases]
            own = Class(name, (*scopes, name), types, self.module, line_of(node))
            self.classes.setdefault(name, []).append(own)
            self._collect(body, own.scopes, own)
        return True

    def _declare(self, node: Node, declarator: Node, scopes: tuple[str, ...], within: Class | None) -> None:
        returns, inner = syntax.declared(node, declarator)
        if inner is not None and inner.type == "function_declarator":
            spelling = text_of(inner.child_by_field_name("declarator"))
            name, scopes = split_name(spelling)[1], scopes + parts_of(spelling)[:-1]
            table = self.functions if node.child_by_field_name("body") else self.prototypes
            table.setdefault(name, []).append(Function(name, scopes, node, inner, returns, self.module))
            body = node.child_by_field_name("body")
            for statement in body.named_children if body and b"struct " in (body.text or b"") else ():
                self._type(statement, "", scopes)  # a local struct
        elif within is not None and not text_of(node).startswith(("static", "const static", "constexpr")):
            within.members.append((node, declarator))
        elif not text_of(node).startswith("extern"):
            named = re.search(r"[\w:]+", re.sub(r"^[\s*&]*const\b", "", text_of(declarator)))
            name = split_name(named[0])[1] if named else ""
            self.variables[f"{''.join(scopes[-1:])}::{name}"] = self.variables[name] = node, declarator


class Project:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.build_macros = build_macros(tree)
        self.absent: dict[str, str] = {}  # a header that was not found, and a file that includes it
        self._modules: dict[str, Module] = {}
        self._visible: dict[tuple[Module, str], list[Declarations]] = {}
        self._functions: dict[tuple[Module, str], list[Function]] = {}
        self.toolkit = Module(self, TOOLKIT, files(__package__).joinpath("toolkit.h").read_text(encoding="utf-8"))
        self.toolkit.read()

    def module(self, file: str) -> Module:
        if file not in self._modules:
            self._modules[file] = Module(self, file, self.tree.text(file))
            self._modules[file].read()
        return self._modules[file]

    def visible(self, name: str, module: Module) -> list[Declarations]:
        """The files that `module` sees and that may declare the name. No other is parsed."""
        key = module, name
        if key not in self._visible:
            seen = (*module.closure, self.toolkit)
            self._visible[key] = [other.declarations for other in seen if name in other.words or other is module]
        return self._visible[key]

    def class_of(self, kind: Type, module: Module, scopes: tuple[str, ...]) -> Class | None:
        """The class that a type means inside `scopes`. None if several namespaces have one that may be meant."""
        found = [each for seen in self.visible(kind.name, module) for each in seen.classes.get(kind.name, ())]
        written = (*kind.scopes, kind.name)
        if len(found) > 1:
            enclosing = (scopes[:depth] + written for depth in range(len(scopes), -1, -1))
            if nearest := next((each for path in enclosing for each in found if each.scopes == path), None):
                return nearest
            found = [each for each in found if each.scopes[-len(written) :] == written]  # by a using directive
        return found[0] if len({each.scopes for each in found}) == 1 else None

    def members(self, own: Class, name: str, module: Module) -> list[Function]:
        """The definitions of a method or a constructor, without those of another class of the same name."""
        found = self.functions(name, own.module) + self.functions(name, module)
        if not any(each.owner == own.name for each in found) and own.declares(name):
            # One header may declare several classes, each with its methods in a file of its own.
            files = self.tree.of_operator(operator_folder(own.module.file))
            defining = (self.module(file) for file in files if f"{own.name}::{name}(" in self.tree.text(file))
            found = [each for other in defining for each in other.declarations.functions.get(name, ())]
        return [each for each in found if each.scopes and own.scopes[-len(each.scopes) :] == each.scopes] or [
            each for each in found if each.owner == own.name and not self._sees_other_class_named_like(own, each.module)
        ]

    def _sees_other_class_named_like(self, own: Class, module: Module) -> bool:
        classes = (each for seen in self.visible(own.name, module) for each in seen.classes.get(own.name, ()))
        return any(each.scopes != own.scopes for each in classes)

    def functions(self, name: str, module: Module) -> list[Function]:
        """The definitions that `module` sees, and those that belong to the prototypes that it sees."""
        key = module, name
        if key not in self._functions:
            found: list[Function] = []
            for declarations in self.visible(name, module):
                found += declarations.functions.get(name, ())
                if name in declarations.prototypes:
                    found += self._linked(name, declarations.module.file)
            self._functions[key] = list(dict.fromkeys(found))
        return self._functions[key]

    def _linked(self, name: str, header: str) -> list[Function]:
        """The definitions for a prototype: in the source file named like the header, or else in its operator."""
        folder = operator_folder(header)
        stem = splitext(header.rpartition("/")[2])[0]
        same_stem = [file for suffix in SOURCE_SUFFIXES for file in self.tree.named(stem + suffix)]
        same_stem = [file for file in same_stem if is_under(file, folder.partition("/inc")[0])]
        for candidates in (same_stem, self.tree.of_operator(folder)):
            mentioning = [file for file in candidates if "stub" not in file and f"{name}(" in self.tree.text(file)]
            found = [each for file in mentioning for each in self.module(file).declarations.functions.get(name, ())]
            if found:
                return [each for each in found if each.module.file == header or not _is_private(each)]
        return []


def _is_private(function: Function) -> bool:
    return any(text_of(child) == "static" for child in function.node.children[:3])
