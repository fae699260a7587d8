"""Only our own files are ever replaced, and only by an output that is ready."""

import errno
import hashlib
import os
import shutil
import stat
from pathlib import Path

import pytest

import pipelines
from beam_fmt.engine import commit
from beam_fmt.storage import LocalStore, store_for
from tests.storage.outputs import BROKEN, data, litter, put, rows, visible


@pytest.fixture
def run(beam_fmt):
    put("a.jsonl", [*rows(6), BROKEN])
    put("b.jsonl", rows(2, "other"))
    put("bad.jsonl", [BROKEN, *rows(1)])
    return lambda source, *more, out="out": beam_fmt(
        "convert", source, "--to", "messages", "-o", out, *more
    )


def refused(result, words):
    return result.status == 2 and words in result.stderr and result.stderr.count("\n") == 1


def test_overwrite_replaces_all_that_was_ours_and_nothing_else(run):
    run("a.jsonl", "--shards", "3")
    Path("out/notes.txt").write_text("mine")
    before = visible("out")
    assert refused(run("b.jsonl"), "Add --overwrite")
    assert visible("out") == before
    assert len(run("b.jsonl", "--overwrite").rows()) == 2
    run("b.jsonl", out="fresh")
    assert visible("out").keys() == {*visible("fresh"), "notes.txt"}
    assert not litter("out")


@pytest.mark.parametrize(
    "name",
    ["README.md", "report.json", "data/mine.jsonl", "data", "errors/x", f"images/{'a' * 32}.png"],
)
def test_a_users_file_is_never_replaced(run, name):
    put(f"out/{name}", ["{}"])
    assert refused(run("a.jsonl", "--overwrite"), "did not write")
    assert visible("out") == {name: b"{}\n"}
    assert not litter("out")


def test_a_folder_with_other_files_needs_overwrite(run):
    put("out/notes.txt", ["mine"])
    assert refused(run("a.jsonl"), "out/notes.txt")
    assert run("a.jsonl", "--overwrite").status == 0
    assert visible("out")["notes.txt"] == b"mine\n"


@pytest.mark.parametrize("out", ["b.jsonl", "plain", os.devnull, "folder.jsonl", "plain/below"])
def test_an_out_that_is_something_else(run, out):
    put("plain", ["mine"])
    os.mkdir("folder.jsonl")
    before = visible(".")
    result = run("b.jsonl", "--overwrite", out=out)
    assert refused(result, out)
    assert visible(".") == before


@pytest.mark.parametrize("source", ["out", "./out/data/", "out/data/*", "link", "linked.jsonl"])
def test_an_input_is_never_replaced(run, source):
    run("a.jsonl")
    os.symlink("out", "link")
    os.symlink("out/data/part-00000-of-00001.jsonl", "linked.jsonl")
    before = visible("out")
    assert run(source, "--overwrite").status == 2
    assert visible("out") == before


@pytest.mark.parametrize("option", ["--decontaminate", "--exclude"])
def test_a_data_set_that_is_consulted_is_never_replaced(run, option):
    run("a.jsonl")
    before = visible("out")
    assert refused(run("b.jsonl", option, "out", "--overwrite"), "would be replaced")
    assert visible("out") == before


@pytest.mark.parametrize("out", ["in/out", "link/out", "in/all.jsonl"])
def test_out_inside_the_input_folder_is_not_read(run, out):
    put("in/a.jsonl", [*rows(3), BROKEN])
    os.symlink("in", "link")
    counts = [pipelines.convert("in", "messages", out, overwrite=True)["counts"] for _ in range(2)]
    assert counts[0] == counts[1]
    assert counts[0]["read"] == 4


def test_an_earlier_output_as_input_means_its_data(run):
    run("a.jsonl", "--shards", "2", out="old/one")
    run("a.jsonl", out="old/two.jsonl")
    assert run("old").report["counts"]["read"] == 12


def test_one_file(run):
    assert run("a.jsonl", out="train.jsonl").status == 0
    assert refused(run("b.jsonl", out="train.jsonl"), "Add --overwrite")
    assert run("b.jsonl", "--overwrite", out="train.jsonl").status == 0
    assert Path("train.jsonl").read_text().count("\n") == 2
    assert not Path("train.jsonl.report/errors").exists()
    os.unlink("train.jsonl")
    assert run("a.jsonl", out="train.jsonl").status == 0
    assert not litter(".")


def test_images_are_replaced_unless_the_user_added_some(run, monkeypatch):
    def hashed(name):
        return hashlib.sha256(f"{name}\n".encode()).hexdigest()[:32] + ".png"

    def run_storing(name):
        stored = {f"images/{hashed(name)}": put("photo", [name])}
        monkeypatch.setattr(commit, "_stored_by_steps", lambda *_: stored)
        return run("b.jsonl", "--overwrite")

    run_storing("a")
    put("out/images/cat.png", ["mine"])
    run_storing("b")
    assert sorted(os.listdir("out/images")) == sorted([hashed("b"), "cat.png"])
    put(f"out/images/{hashed('b')}", ["retouched"])
    assert refused(run_storing("d"), "has changed")
    put(f"out/images/{'c' * 32}.png", ["mine"])
    assert refused(run_storing("d"), "out/images/")
    assert len(os.listdir("out/images")) == 3


def test_a_rerun_after_failed_data_needs_no_overwrite(run):
    failed = run("bad.jsonl", "--max-errors", "0")
    assert (failed.status, len(failed.errors), data("out")) == (1, 1, {})
    assert not litter("out")
    assert run("bad.jsonl", "--max-errors", "1").status == 0
    assert [name for name in visible("out") if "failed" in name] == []


def test_failed_data_leaves_an_earlier_output_whole(run):
    run("a.jsonl")
    before = visible("out")
    for _ in range(2):
        failed = run("bad.jsonl", "--max-errors", "0", "--overwrite")
        assert (failed.status, failed.report["counts"]["read"]) == (1, 2)
        assert len(failed.rows("failed/errors")) == 1
        assert before.items() <= visible("out").items()
    assert run("out", out="next").report["counts"]["read"] == 6
    assert run("b.jsonl", "--overwrite").status == 0
    assert [name for name in visible("out") if "failed" in name] == []
    assert not litter("out")


def test_a_run_that_cannot_be_resumed_leaves_nothing(run):
    os.mkdir("in")
    os.symlink("nowhere", "in/gone.jsonl")
    assert refused(run("in", out="new/out"), "in/gone.jsonl")
    assert refused(run("missing.jsonl", out="new/out"), "missing.jsonl")
    assert not Path("new").exists()


SHARD, ERRORS = (f"{folder}/part-00000-of-00001.jsonl" for folder in ("data", "errors"))


@pytest.mark.parametrize("name", [ERRORS, SHARD, "README.md"])
def test_a_file_that_the_user_changed_is_never_replaced(run, place, name):
    out, store = f"{place}/out", store_for(place)
    run("a.jsonl", out=out)
    written = store.read(f"{out}/{name}")
    store.write(f"{out}/{name}", written.swapcase())
    before = visible(out)
    assert refused(run("b.jsonl", "--overwrite", out=out), f"{out}/{name} has changed")
    assert visible(out) == before
    store.write(f"{out}/{name}", written)
    assert run("b.jsonl", "--overwrite", out=out).status == 0


def test_an_unchanged_output_in_a_bucket_is_not_downloaded(run, gcs, monkeypatch):
    run("a.jsonl", out=f"{gcs}/out")
    monkeypatch.delattr("beam_fmt.storage.ownership.file_checksum")
    assert run("b.jsonl", "--overwrite", out=f"{gcs}/out").status == 0


def test_repairs_after_a_failed_run_are_kept(run):
    run("bad.jsonl", "--max-errors", "0")
    put(f"out/{ERRORS}", ["repaired"])
    assert refused(run("b.jsonl"), f"out/{ERRORS} has changed")
    os.rename("out/errors", "repairs")
    assert run("b.jsonl").status == 0


@pytest.mark.parametrize("name", [ERRORS, SHARD, "README.md"])
def test_changes_to_an_output_of_0_2_0_are_kept(run, name):
    shutil.copytree(Path(__file__).parents[1] / "stored/0.2.0/output", "out")
    for each in visible("out"):
        os.utime(f"out/{each}", (1e9, 1e9))
    put(f"out/{name}", ["repaired"])
    assert refused(run("b.jsonl", "--overwrite"), f"out/{name} has changed")


def test_overwrite_keeps_permissions(run):
    run("a.jsonl")
    os.chmod(f"out/{SHARD}", 0o600)
    os.chmod("out/report.json", 0o640)
    usual = stat.S_IMODE(os.stat("out/README.md").st_mode)
    run("b.jsonl", "--overwrite", "--shards", "2")
    modes = {name: stat.S_IMODE(os.stat(f"out/{name}").st_mode) for name in visible("out")}
    assert [modes[name] for name in data("out")] == [0o600, 0o600]
    assert (modes["report.json"], modes["README.md"]) == (0o640, usual)


def test_staged_work_does_not_keep_the_disk_full(run, monkeypatch):
    def create(store, path, real=LocalStore.create):
        if os.path.exists("out/.beam-fmt/killed") or (is_full and "/files/" in path):
            raise OSError(errno.ENOSPC, "No space left on device", path)
        return real(store, path)

    is_full = True
    monkeypatch.setattr(LocalStore, "create", create)
    assert refused(run("a.jsonl"), "No space")
    assert not os.path.exists("out")
    is_full = False
    put("out/.beam-fmt/local/killed", [""])
    put("out/.beam-fmt/killed/0.jsonl", rows(1))
    assert run("b.jsonl").status == 0
