"""The cache alone: a small stand-in writes each toolkit."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pytest

from aclprobe.sdk.settings import Settings
from aclprobe.sdk.toolkit import MANIFEST, ToolkitManifest
from aclprobe.trace import sdk_cache


@pytest.fixture(autouse=True)
def written(monkeypatch, tmp_path):
    roots = []

    def write_toolkit(root, settings):
        root.mkdir(parents=True)
        (root / MANIFEST).write_bytes(msgspec.json.encode(ToolkitManifest(settings, frozenset({"library"}))))
        time.sleep(0.05)
        (root / "library").touch()
        roots.append(root)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(sdk_cache, "write_toolkit", write_toolkit)
    return roots


def root_for(**settings):
    with sdk_cache.cached_sdk(Settings(**settings), lambda: None) as root:
        assert (root / "library").exists()
        return root


def test_runs_that_start_together_write_it_once(written):
    with ThreadPoolExecutor(4) as pool:
        assert {*pool.map(lambda _: root_for(), range(4))} == {*written}
    assert len(written) == 1


def test_other_settings_or_changed_contracts_get_another(tmp_path):
    Path("own").mkdir()
    own = (str(tmp_path / "own"),)
    roots = [root_for(), root_for(soc="310P"), root_for(goes_on=True), root_for(contracts=own)]
    Path("own/new.toml").touch()
    assert len({*roots, root_for(contracts=own)}) == 5


def test_a_damaged_one_is_written_again(written):
    (root_for() / "library").unlink()
    assert [root_for()] * 2 == written


def test_old_ones_go_unless_they_are_in_use(monkeypatch):
    monkeypatch.setattr(sdk_cache, "MOST_KEPT", 1)
    with sdk_cache.cached_sdk(Settings(soc="A3"), lambda: None) as used:
        old, new = root_for(soc="A5"), root_for(soc="910")
        assert (used.exists(), old.exists(), new.exists()) == (True, False, True)


def test_it_works_with_no_cache_to_write_to():
    Path("cache").write_text("a file in the way")
    assert not root_for().exists()
