import errno
import hashlib
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from fscal import cache as cache_command
from fscal.features import digest
from fscal.features.digest import content_digest
from fscal.features.store import current_store

VALUES = np.arange(500, dtype=np.float16).reshape(50, 10)


def test_any_damage_is_a_miss_or_harmless():
    store = current_store()
    store.save("a", VALUES[:3])
    (entry,) = store.entries()
    whole, misses = entry.path.read_bytes(), 0
    flipped = [whole[:n] + bytes([whole[n] ^ 4]) + whole[n + 1 :] for n in range(len(whole))]
    for content in flipped + [whole[:n] for n in range(len(whole))]:
        entry.path.write_bytes(content)
        loaded = store.load("a")
        assert loaded is None or np.array_equal(loaded, VALUES[:3])
        misses += loaded is None
    assert misses > 1.8 * len(whole)
    store.save("a", VALUES)
    assert np.array_equal(store.load("a"), VALUES)


def test_least_recently_used_entries_go_first(monkeypatch):
    monkeypatch.setenv("FSCAL_CACHE_GB", "0.00001")
    store = current_store()
    for number in range(30):
        store.save(str(number), VALUES)
        for entry in store.entries():
            os.utime(entry.path, (entry.used_s - 10,) * 2)
        assert store.load("0") is not None
        assert sum(entry.size for entry in store.entries()) <= 10_000
    assert store.load("1") is None and store.load("29") is not None


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_kill_in_mid_write_leaves_the_old_entry_and_a_scrap_that_is_swept():
    store = current_store()
    store.save("a", VALUES)
    if (child := os.fork()) == 0:
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        try:
            store.save("a", VALUES + 1)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert np.array_equal(store.load("a"), VALUES)
    (scrap,) = (entry.path for entry in store.entries() if entry.path.name.startswith("."))
    os.utime(scrap, (0, 0))
    type(store)(scrap.parents[1]).save("b", VALUES)
    assert not scrap.exists()


def test_full_disk_leaves_nothing_behind(monkeypatch, caplog):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    current_store().save("a", VALUES)
    assert current_store().entries() == []
    assert "No space left" in caplog.text


def test_command_shows_and_clears_only_its_own_files(cache, capsys, monkeypatch):
    current_store().save("a", VALUES)
    folder = current_store().entries()[0].path.parent
    others = [cache / f"{'0' * 40}.safetensors", folder / "model.safetensors", folder / "notes.txt"]
    for path in others:
        path.write_bytes(bytes(5000))
    monkeypatch.setenv("FSCAL_CACHE_GB", "0.000002")
    for key in "bcd":
        type(current_store())(cache).save(key, VALUES)
    cache_command.main([])
    assert capsys.readouterr().out == f"Folder:  {cache}\nEntries: 1\nSize:    1.2 kB of 2.0 kB\n"
    cache_command.main(["--clear"])
    assert "Entries: 0" in capsys.readouterr().out
    assert {path for path in cache.rglob("*") if path.is_file()} == set(others)


@pytest.mark.parametrize("limit", ["lots", "-1", "nan"])
def test_bad_limit_is_named(monkeypatch, capsys, limit):
    monkeypatch.setenv("FSCAL_CACHE_GB", limit)
    with pytest.raises(SystemExit, match="1"):
        cache_command.main([])
    assert f"FSCAL_CACHE_GB={limit}: expected a number" in capsys.readouterr().err


def test_digest_is_remembered_between_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "_SETTLED_NS", 0)
    (tmp_path / "a").write_bytes(b"abc")
    first = content_digest(str(tmp_path / "a"))
    digest._remembered.cache_clear()
    monkeypatch.setattr(hashlib, "file_digest", lambda *_: pytest.fail("the file was read again"))
    assert content_digest(str(tmp_path / "a")) == first == hashlib.sha256(b"abc").hexdigest()


def test_digest_sees_one_byte_change_under_the_same_size_and_time(tmp_path):
    path = Path(tmp_path / "a")
    for middle in b"abc":
        content = bytes(100_000) + bytes([middle]) + bytes(100_000)
        path.write_bytes(content)
        os.utime(path, (0, 0))
        assert content_digest(str(path)) == hashlib.sha256(content).hexdigest()
