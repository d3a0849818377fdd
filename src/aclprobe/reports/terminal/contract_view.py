"""Contracts as a person reads them."""

from collections.abc import Iterator
from os.path import basename

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from aclprobe.acl.kinds import C_TYPES
from aclprobe.cases.differences import Differences
from aclprobe.contract.enforced import Enforcement
from aclprobe.contract.model import ALWAYS, Contract, Rule
from aclprobe.messages import Words
from aclprobe.reports.terminal.explanation import SHORT_COMMIT, shortened
from aclprobe.rules.conditions import all_of, always_holds, simplified


class ContractView:
    def __init__(self, lang: str) -> None:
        self._say = Words(lang)
        self._console = Console(highlight=False)

    def _print(self, text: str | Text, indent: int = 0, style: str = "") -> None:
        text = text if isinstance(text, Text) else Text(text, style)
        if self._console.is_terminal:
            self._console.print(Padding(text, (0, 0, 0, indent), expand=False))
        else:
            print(" " * indent + text.plain)

    def headline(self, api: str, *, rules: int, unread: int, runnable: bool, golden: bool) -> None:
        say = self._say
        facts = [say("contract.counts", rules=rules, unread=unread)]
        facts += [say("contract.runnable" if runnable else "contract.not_runnable")]
        facts += [say("contract.golden" if golden else "contract.no_golden")]
        self._print(Text.assemble((api, "bold"), "  ", say.clauses(facts)))

    def details(self, contract: Contract) -> None:
        say = self._say
        self._print(" · ".join(filter(None, (" ".join(contract.socs), contract.page, contract.header))), 2, "dim")
        declarations = [f"{C_TYPES[param.kind].declaration} {param.name}" for param in contract.params]
        for param, declaration in zip(contract.params, declarations, strict=True):
            flags = (flag for flag in ("optional", "strided") if getattr(param, flag))
            traits = [say(f"contract.{trait}") for trait in (param.direction, *flags)]
            self._print(f"{declaration:{max(map(len, declarations))}}  {', '.join(traits)}", 2)
        self._print(say("contract.rules"), 2, "bold")
        for rule in contract.rules:
            promise = "/".join(map(str, (rule.status, *rule.also))) if rule.status else say("contract.any")
            self._rule_line(say("contract.open") if rule.unspecified_if == ALWAYS else promise, rule.holds)
            for remark in self._remarks(rule):
                self._print(remark, 12, "dim")
        if contract.unread:
            self._print(say("contract.unread"), 2, "bold yellow")
        for sentence in contract.unread:
            self._print(self._quoted(sentence.line, sentence.text or say("contract.no_text")), 4)
        self.contradictions(contract)

    def enforced_side(self, enforcement: Enforcement | None, soc: str, differences: Differences) -> None:
        if enforcement is None or soc not in enforcement.socs:
            self._print(self._say("contract_source.unknown", soc=soc), 2, "dim")
        else:
            self._checks(enforcement, soc)
            self._differences(differences)
        self._print("")

    def _checks(self, enforcement: Enforcement, soc: str) -> None:
        say = self._say
        origin = " @ ".join(filter(None, (enforcement.repository, (enforcement.commit or "")[:SHORT_COMMIT])))
        self._print(say("contract_source.checks", soc=soc, origin=origin), 2, "bold")
        checks = [check for check in enforcement.rules if check.applies_on(soc)]
        for check in (check for check in checks if check.is_sure and not always_holds(str(check.holds))):
            outcome = (
                say("contract_source.crash") if check.crashes else say("contract.any") if check.status is None else ""
            )
            self._rule_line(outcome or str(check.status), shortened(str(check.holds)))
            facts = [f"{basename(check.file)}:{check.line}"]
            facts += [say("contract_source.in_tiling")] if check.stage == "tiling" else []
            if path := check.path and simplified(str(all_of(check.path))):
                facts.append(say("contract_source.only_if", condition=shortened(path)))
            self._print(say.clauses(facts), 12, "dim")
        if unsure := sum(not check.is_sure for check in checks):
            self._print(say("contract_source.not_understood", n=unsure), 4, "dim")

    def _differences(self, found: Differences) -> None:
        say = self._say
        self._print(
            say("contract_source.differences" if any(found) else "contract_source.no_difference"), 2, "bold yellow"
        )
        rows = [(say("contract_source.unenforced"), rule.holds) for rule in found.unenforced]
        rows += [(say("contract_source.other_status", status=s), rule.holds) for rule, s in found.other_status.items()]
        for check in found.undocumented:
            label = say("contract_source.undocumented", place=f"{basename(check.file)}:{check.line}")
            rows.append((label, check.holds or say("contract_source.too_long", params=say.listed(check.params))))
        rows += [(say("contract_source.stands_in"), rule.holds) for rule in found.not_understood]
        for label, holds in rows:
            self._print(say("join.pair", name=label, value=shortened(holds)), 4)

    def _rule_line(self, outcome: str, holds: str) -> None:
        status = Text(outcome, "cyan")
        status.pad_right(max(1, 8 - status.cell_len))
        self._print(status + Text(holds, "default"), 4)

    def contradictions(self, contract: Contract) -> None:
        say = self._say
        for contradiction in contract.contradictions:
            label = say("contract.contradictions")
            if contradiction.lines:
                lines = say("contract.line", line=say.listed(map(str, contradiction.lines)))
                label = say("join.aside", text=label, aside=lines)
            self._print(say("join.pair", name=label, value=say.text(contradiction.what)), 2, "red")

    def _quoted(self, line: int, text: str) -> str:
        return self._say("join.pair", name=self._say("contract.line", line=line), value=text)

    def _remarks(self, rule: Rule) -> Iterator[str]:
        say = self._say
        facts = [say("contract.only", socs=" ".join(rule.socs))] if rule.socs else []
        if rule.unspecified_if not in (None, ALWAYS):
            facts.append(say("contract.open_if", condition=rule.unspecified_if))
        origin = f"contract_origin.{rule.origin}"
        facts += filter(None, (say(origin) if say.knows(origin) else None, rule.citation(say.lang)))
        if rule.line and not rule.text:
            facts.append(say("contract.line", line=rule.line))
        if facts:
            yield say.clauses(facts)
        for line, text in dict.fromkeys([(rule.line, rule.text), (rule.status_line, rule.status_text)]):
            if text:
                yield self._quoted(line, text) if line else text

    def totals(self, **counts: int) -> None:
        say = self._say
        worded = {name: say(f"contract.total_{name}", n=counts[name]) for name in ("apis", "unread", "contradicting")}
        self._print(say("contract.totals", share=counts["read"] / (counts["error_rows"] or 1), **counts | worded))
