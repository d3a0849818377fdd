"""Follows the statements of an ATK script, to tell what they do to a case's inputs."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

from aclprobe.callfiles.atk_inputs import UNKNOWN, Input, TensorInput
from aclprobe.callfiles.atk_script_values import Holder, ScriptValues, called_name, variable_name

_RESHAPING = ("transpose_", "t_", "squeeze_", "unsqueeze_", "resize_", "as_strided_")
_LIST_EDITS = ("append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse")
_GOES_ON: Any = object()


class Changes:
    """Edits `inputs`. What is set in a loop, or under a condition that the case does not decide, becomes UNKNOWN."""

    def __init__(self, inputs: list[Input], functions: Mapping[str, ast.FunctionDef]) -> None:
        self._values = ScriptValues(inputs)
        self._functions = dict(functions)
        self._passed = ""  # the variable that holds the API's arguments
        self._may_have_returned = False

    def follow(self, function: ast.FunctionDef, *arguments: Any, is_sure: bool = True) -> Any:
        """What the function returns."""
        variables = self._values.variables
        outer = dict(variables), self._passed, self._may_have_returned
        names = [each.arg for each in function.args.args if each.arg != "self"]
        variables |= dict.fromkeys(names, UNKNOWN) | dict(zip(names, arguments, strict=False))
        match function.name, function.body[-1]:
            case "init_by_input_data", ast.Return(ast.Tuple([passed, _])):
                self._passed = variable_name(passed)
                variables[self._passed] = Holder.PASSED
        self._may_have_returned = False
        result = self._block(function.body, is_sure)
        result = UNKNOWN if result is _GOES_ON or self._may_have_returned else result
        outer_variables, self._passed, self._may_have_returned = outer
        self._values.variables = outer_variables | {k: v for k, v in variables.items() if k.startswith("self.")}
        return result

    def _block(self, statements: Sequence[ast.stmt], is_sure: bool) -> Any:
        for statement in statements:
            if (result := self._statement(statement, is_sure and not self._may_have_returned)) is not _GOES_ON:
                return result
        return _GOES_ON

    def _statement(self, statement: ast.stmt, is_sure: bool) -> Any:
        value_of = self._values.of
        match statement:
            case ast.Return(value):
                return value and value_of(value)
            case ast.If(test, then, otherwise) if (holds := value_of(test)) is not UNKNOWN:
                return self._block(then if holds else otherwise, is_sure)
            case ast.If(_, then, otherwise) | ast.While(_, then, otherwise):
                self._perhaps(then, otherwise)
            case ast.For(target, _, then, otherwise):
                self._set(target, UNKNOWN, is_sure)
                self._perhaps(then, otherwise)
            case ast.Try():
                self._perhaps(statement.body, *(each.body for each in statement.handlers), statement.orelse)
                return self._block(statement.finalbody, is_sure)
            case ast.With(_, body):
                return self._block(body, is_sure)
            case ast.Assign(targets, value):
                self._assign(targets, value, is_sure)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign([target], value, is_sure)
            case ast.AugAssign(target, sign, value) if not isinstance(value_of(target), TensorInput):
                self._set(target, value_of(ast.BinOp(target, sign, value)), is_sure)
            case ast.Delete(targets):
                for each in targets:
                    if isinstance(each, ast.Subscript):
                        self._remove(value_of(each.value), value_of(each.slice), is_sure)
            case ast.Expr(ast.Call() as call):
                self._call(call, is_sure)
        return _GOES_ON

    def _perhaps(self, *blocks: Sequence[ast.stmt]) -> None:
        for block in blocks:
            if self._block(block, is_sure=False) is not _GOES_ON:
                self._may_have_returned = True

    def _assign(self, targets: Sequence[ast.expr], source: ast.expr, is_sure: bool) -> None:
        sources = source.elts if isinstance(source, ast.Tuple) else [source]
        if all(isinstance(each, ast.Subscript) and self._values.of(each.value) is Holder.PASSED for each in sources):
            # Scripts move arguments to put an output in its place. The prototype gives that order already.
            targets = [each for each in targets if variable_name(each)]
        value = self._values.of(source)
        if isinstance(source, ast.Call):
            self._call(source, is_sure)
        for target in targets:
            self._set(target, value, is_sure)

    def _set(self, target: ast.expr, value: Any, is_sure: bool) -> None:
        values = self._values
        if isinstance(target, ast.Tuple | ast.List):
            fits = isinstance(value, list) and len(value) == len(target.elts)
            for at, each in enumerate(target.elts):
                self._set(each, value[at] if fits else UNKNOWN, is_sure)
        elif (name := variable_name(target)) and name != self._passed:
            values.variables[name] = value if is_sure or values.variables.get(name, value) == value else UNKNOWN
        elif isinstance(target, ast.Subscript):
            owner, key = values.of(target.value), values.of(target.slice)
            if isinstance(owner, Holder):
                self._set_input(owner, key, value, is_sure)
            elif isinstance(owner, list):
                is_known = value is not UNKNOWN and type(key) is int and -len(owner) <= key < len(owner)
                members = (
                    [value if at == key % len(owner) else each for at, each in enumerate(owner)] if is_known else []
                )
                self._replace(owner, members if is_known and (is_sure or members == owner) else UNKNOWN)

    def _set_input(self, holder: Holder, key: Any, value: Any, is_sure: bool) -> None:
        found = self._values.input_at(holder, key)
        if found is None and holder is Holder.KWARGS and isinstance(key, str):
            self._values.inputs.append(Input(key, value if is_sure else UNKNOWN, is_set_by_script=True))
        elif found and found.value != value:
            found.value, found.is_set_by_script = value if is_sure else UNKNOWN, True

    def _replace(self, old: Any, new: Any) -> None:
        """For an edit in place, which shows through every name of the object."""
        variables = self._values.variables
        variables |= {name: new for name, value in variables.items() if value is old}
        for each in self._values.inputs:
            if each.value is old:
                each.value, each.is_set_by_script = new, True

    def _remove(self, holder: Any, key: Any, is_sure: bool) -> None:
        if isinstance(holder, list):
            self._replace(holder, UNKNOWN)
        elif isinstance(holder, Holder) and (found := self._values.input_at(holder, key)):
            found.value = UNKNOWN
            if is_sure:
                self._values.inputs[:] = [each for each in self._values.inputs if each is not found]

    def _call(self, call: ast.Call, is_sure: bool) -> None:
        values, name = self._values, called_name(call)
        owner = values.of(call.func.value) if isinstance(call.func, ast.Attribute) else UNKNOWN
        arguments = list(map(values.of, call.args))
        if isinstance(owner, Holder) and name == "pop" and arguments:
            self._remove(owner, arguments[0], is_sure)
        elif owner is Holder.PASSED and name == "insert" and len(arguments) == 2:
            if after := values.input_at(owner, arguments[0]):
                at = next(at for at, each in enumerate(values.inputs) if each is after)
                values.inputs.insert(at, Input("", arguments[1] if is_sure else UNKNOWN, is_set_by_script=True))
        elif name in {TensorInput: _RESHAPING, list: _LIST_EDITS}.get(type(owner), ()):
            self._replace(owner, UNKNOWN)
        elif name in self._functions and any(isinstance(each, Holder) for each in arguments):
            # Each function is followed once, so that a recursion ends.
            self.follow(self._functions.pop(name), *arguments, is_sure=is_sure)
