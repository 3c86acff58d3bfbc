import errno
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.samples import topical
from textclf_spark import InputError, retrain
from textclf_spark.storage.location import Location
from textclf_spark.storage.run_folder import RunFolder, read_manifest
from textclf_spark.storage.store.change import open_change


def test_a_run_cannot_publish_after_another_deleted_its_work(tmp_path):
    folder = Location.of(tmp_path)
    first, second = (RunFolder(folder, False, [], None) for _ in range(2))
    (first.results / "metrics").make_folder()
    first.publish({})
    (second.results / "model").make_folder()
    with pytest.raises(InputError, match="Another run wrote"):
        second.publish({})
    assert read_manifest(folder)["outputs"] == ["metrics"]


def test_discarding_a_new_store_keeps_unrelated_files(tmp_path):
    with open_change(Location.of(tmp_path / "store")) as change:
        change.scratch.make_folder()
        (tmp_path / "store" / "notes.txt").write_text("mine")
    assert [path.name for path in (tmp_path / "store").iterdir()] == ["notes.txt"]


def test_a_location_contains_paths_under_an_alias_of_its_scheme():
    assert Location("s3", "bucket/in").contains(Location("s3a", "bucket/in/out"))
    assert not Location("s3", "bucket/in").contains(Location("gs", "bucket/in/out"))


def test_of_runs_that_publish_at_the_same_moment_exactly_one_wins(tmp_path):
    def publish(run, name, barrier):
        (run.results / name).write_bytes(b"")
        barrier.wait()
        try:
            run.publish({})
        except InputError as error:
            with pytest.raises(InputError, match="Another run wrote"):
                run.discard(error)
                raise
            return None
        return name

    for attempt in range(20):
        folder, barrier = Location.of(tmp_path / str(attempt)), Barrier(3)
        runs = [RunFolder(folder, True, [], None) for _ in "abc"]
        with ThreadPoolExecutor(3) as pool:
            (winner,) = filter(None, pool.map(publish, runs, "abc", [barrier] * 3))
        assert folder.names() == [winner, "manifest.json"]


def test_any_failure_of_a_run_that_lost_names_the_rival(tmp_path):
    winner, loser = (RunFolder(Location.of(tmp_path), False, [], None) for _ in range(2))
    winner.publish({})
    with pytest.raises(InputError, match="Another run wrote"):
        loser.discard(InputError("An executor cannot see the output folder"))


def test_the_winner_succeeds_though_a_rivals_work_cannot_be_deleted(tmp_path, monkeypatch):
    winner, rival = (RunFolder(Location.of(tmp_path), False, [], None) for _ in range(2))
    delete = Location.delete

    def delete_unless_rivals(location):
        if location == rival.results.parent:
            raise OSError(errno.ENOTEMPTY, "Directory not empty")
        delete(location)

    monkeypatch.setattr(Location, "delete", delete_unless_rivals)
    winner.publish({})
    assert read_manifest(Location.of(tmp_path))


def test_the_claim_of_a_killed_run_blocks_nothing(tmp_path):
    (tmp_path / "_textclf-000000000000.claim").touch()
    RunFolder(Location.of(tmp_path), False, [], None).publish({})
    assert Location.of(tmp_path).names() == ["manifest.json"]


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("loop", "loop of symbolic links"),
        ("loop/run", "loop of symbolic links"),
        ("x" * 300, "name too long"),
        ("model/inside", "inside the model"),
    ],
    ids=["loop", "under-a-loop", "long", "in-the-model"],
)
def test_an_unusable_output_folder_is_refused(tmp_path, out, cause):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match=cause):
        RunFolder(Location.of(tmp_path / out), False, [], Location.of(tmp_path / "model"))


def test_a_commit_overwrites_no_file(tmp_path, corpus, monkeypatch):
    """On HDFS an overwritten file is missing for a moment, in which a rival could commit too."""
    write = Location.write_bytes

    def write_new(location, content):
        assert not location.exists(), location
        write(location, content)

    monkeypatch.setattr(Location, "write_bytes", write_new)
    config = {"model": {"kind": "multinomial", "alpha": 1}, "select": {"k": "all"}}
    assert retrain(corpus(**topical()), tmp_path / "store", "first", config).version == 1
