import pytest

from textclf_spark import InputError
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
