import errno
import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import cbai
from tests.cases import DATA, INSTANCE, PROBLEM, ROW, run_python, samples_in


def failing_with(code):
    def fail(*arguments, **options):
        raise OSError(code, os.strerror(code))

    return fail


def files_in(folder):
    return {path for path in folder.iterdir() if path.suffix != ".lock"}


@pytest.fixture
def saved(tmp_path):
    cbai.Study(PROBLEM).save(tmp_path / "study.json")
    return tmp_path / "study.json"


@pytest.mark.parametrize("revised", [False, True])
def test_a_second_save_does_not_drop_the_first_persons_rows(saved, revised, monkeypatch):
    first, second = cbai.Study.load(saved), cbai.Study.load(saved)
    first.tell([ROW] * 3)
    first.save(saved)
    second.tell([ROW] * 5)
    second = second.revise(PROBLEM.replace(tolerance={"f": 1})) if revised else second
    monkeypatch.chdir(saved.parent)
    for same_file in (saved, "study.json"):
        with pytest.raises(cbai.InputError, match="(?is)(?=.*changed)(?=.*load)"):
            second.save(same_file)
    second.save("mine.json")
    with pytest.raises(cbai.InputError, match="changed"):
        second.save(saved)
    assert (samples_in(saved), samples_in("mine.json")) == (3, 5)
    assert files_in(saved.parent) == {saved, saved.with_name("mine.json")}


def test_the_one_who_made_the_file_is_held_to_the_same_rule(tmp_path):
    path, maker = tmp_path / "study.json", cbai.Study(PROBLEM)
    maker.save(path)
    other = cbai.Study.load(path)
    other.tell([ROW])
    other.save(path)
    with pytest.raises(cbai.InputError, match="changed"):
        maker.save(path)
    assert samples_in(path) == 1


def test_a_file_that_was_only_touched_or_is_gone_can_be_saved(saved):
    study = cbai.Study.load(saved)
    for samples, meddle in enumerate([lambda: os.utime(saved, (0, 0)), saved.unlink], start=1):
        meddle()
        study.tell([ROW], name=str(samples))
        study.save(saved)
        assert samples_in(saved) == samples


def test_a_share_that_cannot_set_permissions_can_hold_a_checkpoint(
    whole_run, tmp_path, monkeypatch
):
    for module, name in ((shutil, "copymode"), (shutil, "copystat"), (os, "chmod"), (os, "fchmod")):
        monkeypatch.setattr(module, name, failing_with(errno.EPERM), raising=False)
    cbai.identify(PROBLEM, INSTANCE.sample, rng=0, checkpoint=tmp_path / "run.json")
    assert samples_in(tmp_path / "run.json") == whole_run.samples


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_permissions_are_kept_where_they_can_be(saved):
    saved.chmod(0o660)
    cbai.Study.load(saved).save(saved)
    assert saved.stat().st_mode & 0o777 == 0o660


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("error", "raised"), [(RuntimeError, cbai.SamplerError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_a_failed_save_does_not_hide_why_the_run_ended(error, raised, tmp_path, monkeypatch):
    def sample(arm, covariate, rng):
        if arm == 2:
            monkeypatch.setattr(os, "fsync", failing_with(errno.ENOSPC))
            raise error("boom")
        return INSTANCE.sample(arm, covariate, rng)

    with pytest.raises(raised, match="boom") as caught:
        cbai.identify(PROBLEM, sample, rng=0, checkpoint=tmp_path / "run.json")
    assert error is KeyboardInterrupt or caught.value.result.samples == 8


def test_a_failed_clean_up_does_not_hide_why_a_save_failed(saved, monkeypatch):
    study = cbai.Study.load(saved)
    study.tell([ROW])
    with monkeypatch.context() as patch, pytest.raises(OSError) as caught:
        patch.setattr(os, "fsync", failing_with(errno.ENOSPC))
        patch.setattr(os, "unlink", failing_with(errno.EPERM))
        study.save(saved)
    assert caught.value.errno == errno.ENOSPC and samples_in(saved) == 0
    study.save(saved)
    assert samples_in(saved) == 1


def test_the_draft_of_a_killed_save_goes_at_the_next_and_nothing_else_does(saved):
    script = (
        "import os, sys, cbai; os.fsync = lambda _: os._exit(9);"
        "cbai.Study.load(sys.argv[1]).save(sys.argv[1])"
    )
    assert run_python(script, saved).returncode == 9
    [draft] = files_in(saved.parent) - {saved}
    names = [".notes.tmp", "study.json.bak", draft.name.replace("study.json", "study.json2")]
    others = {saved.with_name(name) for name in names}
    for path in (draft, *others):
        path.touch()
        os.utime(path, (0, 0))
    cbai.Study.load(saved).save(saved)
    assert files_in(saved.parent) == {saved, *others}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-40], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: text.replace('"delta":0.01', '"delta":0.4'), "edited"),
        (lambda text: text.replace('"version":1', '"version":99'), "newer release"),
        (lambda text: '{"arms": 3}', "not a study"),
        (lambda text: "[1]", "not a study"),
    ],
)
def test_a_spoiled_file_is_refused(spoil, message, tmp_path):
    (tmp_path / "study.json").write_text(spoil((DATA / "study_v1.json").read_text()))
    with pytest.raises(cbai.InputError, match=message):
        cbai.Study.load(tmp_path / "study.json")


def test_reformatting_is_no_edit(tmp_path):
    document = json.loads((DATA / "study_v1.json").read_text())
    (tmp_path / "study.json").write_text(json.dumps(document, indent=2, sort_keys=True))
    assert cbai.Study.load(tmp_path / "study.json").delta == 0.01


def test_a_full_disk_leaves_the_earlier_file_whole(earlier, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        cbai.Study.load(earlier).save(earlier)
    assert files_in(earlier.parent) == {earlier}


def test_a_kill_leaves_the_earlier_file_whole(earlier):
    script = (
        "import os, sys, cbai; os.fsync = lambda _: os._exit(9);"
        "cbai.Study.load(sys.argv[1]).save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, earlier]).returncode == 9


def test_a_study_that_was_never_loaded_is_not_saved_over(saved):
    cbai.Study(PROBLEM).save(saved)  # The very same study drops nothing.
    old = cbai.Study.load(saved)
    old.tell([ROW] * 3)
    old.save(saved)
    with pytest.raises(cbai.InputError, match="not loaded from.*Study.load.*delete"):
        cbai.Study(PROBLEM).save(saved)
    assert files_in(saved.parent) == {saved} and samples_in(saved) == 3


def test_of_two_saves_at_once_one_is_refused(saved, monkeypatch):
    """Each waits for the other between its check and its renaming, where only one may be."""
    meeting, rename = threading.Barrier(2), os.replace

    def slow_rename(*paths):
        with suppress(threading.BrokenBarrierError):
            meeting.wait(0.5)
        rename(*paths)

    monkeypatch.setattr(os, "replace", slow_rename)
    studies = {n: cbai.Study.load(saved) for n in (3, 5)}
    for n, study in studies.items():
        study.tell([ROW] * n)
    with ThreadPoolExecutor(2) as pool:
        saves = {n: pool.submit(study.save, saved) for n, study in studies.items()}
    [refusal] = [save.exception() for save in saves.values() if save.exception()]
    assert "has changed" in str(refusal) and not saves[samples_in(saved)].exception()
