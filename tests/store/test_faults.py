"""Each command that writes is stopped at every write. Readers see all of it or none, and a second try finishes it."""

import errno
import io
import os
import shutil
import subprocess

import pytest

import tracewh
from support import ingested
from support.faults import before_each_write, killed_copies
from support.jobs import write_kernels
from support.state import content, leftovers

A, B = ("a", {}, 5000, 5000, "other"), ("b", {}, 7000, 7000, "other")
# What each does, and what the warehouse holds afterwards.
COMMANDS = {
    "ingest": (lambda w, files: w.ingest(files / "c.json", jobs=1), [A, B, ("c", {}, 9000, 9000, "other")]),
    "replace": (
        lambda w, files: w.ingest(files / "a.json", jobs=1, replace=True, labels={"k": "v"}),
        [("a", {"k": "v"}, *A[2:]), B],
    ),
    "rm": (lambda w, _: w.remove("a"), [B]),
    "label": (lambda w, _: w.label("a", {"k": "v"}, rename="z"), [B, ("z", {"k": "v"}, *A[2:])]),
    "refresh": (lambda w, _: w.refresh(), [(*A[:4], "mine"), (*B[:4], "mine")]),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    a, b, _ = (write_kernels(folder / f"{name}.json", us) for name, us in zip("abc", (5, 7, 9)))
    ingested(folder, a, b)
    return folder


def fresh_copy(files, target, name):
    shutil.copytree(files / "test.wh", target)
    if name == "refresh":
        (target / "kernel_classes.toml").write_text('[[rule]]\nclass = "mine"\npattern = "k"\n')
    return tracewh.open(target)


@pytest.mark.parametrize("name", COMMANDS)
def test_killed_at_every_write(name, files, tmp_path):
    (act, after), warehouse = COMMANDS[name], fresh_copy(files, tmp_path / "live", name)
    copies = [tracewh.open(copy) for copy in killed_copies(warehouse.path, lambda: act(warehouse, files), tmp_path)]
    seen = [*map(content, copies), content(warehouse)]
    assert seen == [[A, B]] * seen.index(after) + [after] * (len(seen) - seen.index(after))
    assert seen[0] == [A, B]
    for copy, found in zip(copies, seen):
        if found != after or (name == "rm" and len(list(copy.path.glob("traces/??/*"))) > 1):
            act(copy, files)
        else:  # the next writer clears up, whatever it does
            copy.label("b", unset=["none"])
        assert (content(copy), leftovers(copy, is_patient=name != "refresh")) == (after, [])


@pytest.mark.parametrize("name", COMMANDS)
def test_a_disk_that_fills_up(name, files, tmp_path):
    """From some write on, every one fails: a spread of moments, up to one at which the command has finished."""
    act, after = COMMANDS[name]
    failures = 0
    for allowed in (0, 1, 4, 20, 45, 100_000):
        warehouse, writes = fresh_copy(files, tmp_path / str(allowed), name), []

        def fail_when_full(writes=writes, allowed=allowed):
            writes.append(None)
            if len(writes) > allowed:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with pytest.MonkeyPatch.context() as patch:
            before_each_write(patch, fail_when_full)
            try:
                report = act(warehouse, files)
                causes = [refusal.reason for refusal in getattr(report, "refused", [])]
            except tracewh.TracewhError as error:
                causes = [str(error)]
        assert content(warehouse) in ([[A, B], after] if causes else [after])
        if len(writes) <= allowed:
            break
        if causes:
            failures += 1
            assert "No space left" in causes[0]
            act(warehouse, files)
            assert (content(warehouse), leftovers(warehouse)) == (after, [])
    assert failures >= 2


def test_all_is_flushed_before_the_commit(files, tmp_path, monkeypatch):
    warehouse, flushed, unflushed = fresh_copy(files, tmp_path / "wh", "ingest"), set(), []
    flushed |= {path.stat().st_ino for path in warehouse.path.rglob("*")}
    fsync, link = os.fsync, os.link

    def check_and_link(source, target):
        data = [path for top in ("traces", "batches") for path in (warehouse.path / top).rglob("*")]
        unflushed.append([path for path in [source, *data] if path.stat().st_ino not in flushed])
        link(source, target)

    monkeypatch.setattr(os, "fsync", lambda file: (flushed.add(os.fstat(file).st_ino), fsync(file)))
    monkeypatch.setattr(os, "link", check_and_link)
    warehouse.ingest(files / "c.json", jobs=1)
    assert unflushed == [[]]


def test_rm_needs_no_new_file_or_folder(files, tmp_path, monkeypatch):
    warehouse, real_open = fresh_copy(files, tmp_path / "wh", "rm"), io.open

    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def open_if_there(file, mode="r", *more, **options):
        return real_open(file, mode, *more, **options) if "w" not in mode and os.path.exists(file) else no_room()

    with monkeypatch.context() as patch:
        patch.setattr(os, "mkdir", no_room)
        patch.setattr(io, "open", open_if_there)
        warehouse.remove("a")
    assert (content(warehouse), leftovers(warehouse)) == ([B], [])


def test_rm_on_a_disk_that_is_really_full(files, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", tmp_path], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted")
    try:
        warehouse = fresh_copy(files, tmp_path / "wh", "rm")
        with pytest.raises(OSError, match="No space"):
            (tmp_path / "filler").write_bytes(bytes(4 << 20))
        warehouse.remove("a")
        assert (content(warehouse), leftovers(warehouse)) == ([B], [])
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_file_system_without_hard_links(files, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    warehouse = fresh_copy(files, tmp_path / "wh", "rm")
    monkeypatch.setattr(os, "link", refuse)
    warehouse.remove("a")
    assert content(warehouse) == [B]
