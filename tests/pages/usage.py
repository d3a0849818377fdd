"""Finds the idioms, patterns and repair passes of the reader that do not serve two different APIs.

A part serves a page if it rewrites one of its sentences, reads one of its clauses, or changes its claims. Two pages
are of different APIs if they share none: a translation or a newer edition does not count again.
"""

import inspect
import sys
from collections.abc import Iterator
from types import SimpleNamespace

from aclprobe.pages import compiler, reconcile
from aclprobe.pages.grammar import lexer, patterns, pieces
from aclprobe.pages.markup.layout import read_page
from aclprobe.pages.reading import entries
from aclprobe.pages.reading.claims import Claim


class Usage:
    """Wraps each part with `monkeypatch`, so the reader itself counts nothing."""

    def __init__(self, monkeypatch):
        self.too_narrow = {}  # by part: the pages that it has served so far, each with its APIs
        self.witnesses = set()  # pages that are enough to show that the other parts serve two
        self._used = set()
        self._monkeypatch = monkeypatch
        self._watch_idioms()
        self._watch_patterns()
        self._watch_passes()
        _forget_sentences()

    def read(self, name, text):
        if self._used:  # on the last page; a sentence cached there would hide that a part serves this page too
            _forget_sentences()
        self._used.clear()
        page = read_page(text)
        apis = {prototype.api for prototype in page.prototypes}
        for api in apis:
            compiler.compile_contract(page, api, name, "")
        self._used &= self.too_narrow.keys()
        for part in self._used:
            served = self.too_narrow[part]
            if other := next((other for other in served if served[other].isdisjoint(apis)), None):
                self.witnesses |= {name, other}
                del self.too_narrow[part]
            else:
                served[name] = apis

    def _watch_idioms(self):
        def watched(regex):
            part = f"idiom {regex.pattern}"
            self.too_narrow[part] = {}

            def sub(plainer, text):
                self._used.add(part)
                return regex.sub(plainer, text)

            return SimpleNamespace(search=regex.search, sub=sub)

        for table in ("_CHINESE_IDIOMS", "_ENGLISH_IDIOMS"):
            self._monkeypatch.setattr(lexer, table, [(watched(regex), text) for regex, text in getattr(lexer, table)])

    def _watch_patterns(self):
        def watched(pattern):
            part = f"pattern {pattern.tokens} ({pattern.build.__name__})"
            self.too_narrow[part] = {}

            def build(clause):
                formulas = pattern.build(clause)  # it raises if it does not read the clause
                self._used.add(part)
                return formulas

            return pattern._replace(build=build)

        twins = {pattern: watched(pattern) for pattern in patterns.PATTERNS}
        self._monkeypatch.setattr(
            pieces, "matching", lambda codes: [(twins[pattern], slots) for pattern, slots in patterns.matching(codes)]
        )

    def _watch_passes(self):
        """Passes are found by their signatures, so that a new one needs no entry in a list."""
        modules = [module for name, module in sys.modules.items() if name.startswith(f"{reconcile.__name__}.")]
        classes = [value for m in modules for value in vars(m).values() if _is_own_class(value, m)]
        for owner in (compiler, *modules, *classes):
            for name, function in list(vars(owner).items()):
                is_own = inspect.isfunction(function) and function.__module__.startswith(reconcile.__name__)
                if is_own and (run := _runner_of(function)):
                    self._monkeypatch.setattr(owner, name, self._watched_pass(function, run))

    def _watched_pass(self, function, run):
        part = f"pass {function.__qualname__}"
        self.too_narrow[part] = {}

        def watched(*arguments, **named):
            arguments += tuple(named.values())
            if part not in self.too_narrow:
                return function(*arguments)
            result, has_effect = run(function, arguments)
            if has_effect:
                self._used.add(part)
            return result

        return watched


def _forget_sentences():
    lexer.normalised.cache_clear()
    entries._plain_cell.cache_clear()


def _is_own_class(value, module):
    return inspect.isclass(value) and value.__module__ == module.__name__


def _runner_of(function):
    """A pass takes claims, or is a method that takes nothing and changes the claims of its object."""
    signature = inspect.signature(function)
    if list(signature.parameters) == ["self"] and signature.return_annotation is None:
        return _run_method
    takes_claims = any(each.annotation in (Claim, list[Claim]) for each in signature.parameters.values())
    return _run_function if takes_claims and function.__name__ != "__init__" else None


def _run_method(method, arguments):
    [owner] = arguments
    before = list(owner.claims), list(owner.contradictions)
    return method(owner), (owner.claims, owner.contradictions) != before


def _run_function(function, arguments):
    """It has an effect if it returns something, and that is not what it was given."""
    result = function(*arguments)
    if isinstance(result, Iterator):
        found = list(result)
        return iter(found), bool(found)
    return result, bool(result) and result not in arguments
