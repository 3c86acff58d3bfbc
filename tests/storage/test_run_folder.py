import pytest

from textclf_spark import InputError
from textclf_spark.storage.location import Location
from textclf_spark.storage.run_folder import RunFolder, manifest
from textclf_spark.storage.store.change import changing


def test_of_two_runs_in_one_folder_the_later_cannot_publish_a_part(tmp_path):
    folder = Location.of(tmp_path)
    first, second = (RunFolder(folder, False, [], None) for _ in range(2))
    (first.results / "metrics").make_folder()
    first.publish({})
    (second.results / "model").make_folder()
    with pytest.raises(InputError, match="Another run wrote"):
        second.publish({})
    assert manifest(folder)["outputs"] == ["metrics"]


def test_a_store_that_came_to_nothing_leaves_other_peoples_files(tmp_path):
    with changing(Location.of(tmp_path / "store")) as change:
        change.scratch.make_folder()
        (tmp_path / "store" / "notes.txt").write_text("mine")
    assert [path.name for path in (tmp_path / "store").iterdir()] == ["notes.txt"]


def test_a_place_holds_its_files_under_another_name_of_the_scheme():
    assert Location("s3", "bucket/in").holds(Location("s3a", "bucket/in/out"))
    assert not Location("s3", "bucket/in").holds(Location("gs", "bucket/in/out"))
