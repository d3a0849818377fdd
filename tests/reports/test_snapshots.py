"""Each report, against its copy in snapshots/.

After a change that you mean, run this file with UPDATE_SNAPSHOTS=1, and read the diff before you commit it.
"""

import os
import re
import shutil
from pathlib import Path

import msgspec
import pytest

from aclprobe.catalog import Catalog, Sources
from aclprobe.messages import LANGUAGES
from aclprobe.reports.render import render_reports
from aclprobe.reports.terminal.contract_view import ContractView
from aclprobe.reports.terminal.explanation import Display, as_json
from aclprobe.reports.terminal.short_answers import print_comparison, print_replay
from aclprobe.results.result_json import read_result, result_to_json
from tests.reports import snapshot_inputs as inputs
from tests.reports.test_terminal import printed

SNAPSHOTS = Path(__file__).parent / "snapshots"
RESULTS = {"check": inputs.CHECK, "audit": inputs.AUDIT}


@pytest.fixture(autouse=True)
def _same_on_every_machine(monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "localhost")
    monkeypatch.setattr("getpass.getuser", lambda: "root")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


def assert_snapshots(name, texts):
    folder = SNAPSHOTS / name
    if os.environ.get("UPDATE_SNAPSHOTS"):
        shutil.rmtree(folder, ignore_errors=True)
        for file, text in texts.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text, encoding="utf-8")
    stored = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    assert sorted(texts) == sorted(stored)
    for file, text in texts.items():
        assert text == stored[file].read_text(encoding="utf-8"), f"{name}/{file}: UPDATE_SNAPSHOTS=1 accepts this"


def without_copies(reports):
    """Leaves out what a report only copies from another file: the probe, the style sheet and the script."""
    texts = {name.replace("findings/", ""): text for name, text in reports.items()}
    for name in [name for name in texts if name.endswith("probe.cpp")]:
        issue = name.replace("probe.cpp", "issue.md")
        texts[issue] = texts[issue].replace(texts[name].rstrip(), "(probe.cpp)")
    texts["report.html"] = re.sub(r"<(style|script)>.*?</\1>", r"<\1></\1>", texts["report.html"], flags=re.DOTALL)
    return texts


@pytest.mark.parametrize("lang", LANGUAGES)
@pytest.mark.parametrize("command", RESULTS)
def test_the_reports_of_a_result(command, lang):
    texts = without_copies(render_reports(RESULTS[command], lang))
    assert_snapshots(f"{lang}/{command}", texts | {"summary.txt": printed(RESULTS[command], lang)})


@pytest.mark.parametrize("lang", LANGUAGES)
def test_the_screens_of_the_other_commands(lang, capsys):
    display = Display(Catalog(Sources(saved=(inputs.CONTRACT,))), lang)
    screens = {"explain.txt": "".join(f"{display.text(answer)}\n" for answer in inputs.ANSWERS)}
    view = ContractView(lang)
    rules, unread = len(inputs.CONTRACT.rules), len(inputs.CONTRACT.unread)
    view.headline(inputs.CONTRACT.api, rules=rules, unread=unread, runnable=True, golden=False)
    view.details(inputs.CONTRACT)
    view.totals(apis=1, runnable=1, golden=0, rules=5, unread=1, read=3, error_rows=4, contradicting=1)
    screens["contracts.txt"] = capsys.readouterr().out
    print_comparison(inputs.COMPARISON, lang)
    screens["compare.txt"] = capsys.readouterr().out
    print_replay(inputs.REPLAYED, lang)
    screens["replay.txt"] = capsys.readouterr().out
    assert_snapshots(f"{lang}/screens", screens)


def test_the_json_files():
    files = {f"{command}-findings.json": msgspec.json.format(result_to_json(r)) for command, r in RESULTS.items()}
    files["explain.jsonl"] = b"".join(map(as_json, inputs.ANSWERS))
    assert_snapshots("json", {name: content.decode() for name, content in files.items()})


@pytest.mark.parametrize("command", RESULTS)
def test_a_saved_result_gives_the_same_chinese_reports(command, tmp_path):
    (tmp_path / "findings.json").write_bytes(result_to_json(RESULTS[command]))
    assert render_reports(read_result(tmp_path), "zh") == render_reports(RESULTS[command], "zh")
