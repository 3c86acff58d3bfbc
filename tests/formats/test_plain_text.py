import pytest

from textclf_spark.errors import InputError


def test_a_folder_per_class_whatever_the_names(read, write, tmp_path):
    write("my [corpus]/_other/_1", "\ufeffone\r\ntwo")
    write("my [corpus]/a b [c]/license.txt", "")
    write("my [corpus]/好评/x:y.txt", "好")
    write("my [corpus]/好评/.DS_Store", b"\0\xff")
    write("my [corpus]/README", "About")
    assert read(tmp_path / "my [corpus]", "id label text_0") == [
        ("_other/_1", "_other", "one\r\ntwo"),
        ("a b [c]/license.txt", "a b [c]", ""),
        ("好评/x:y.txt", "好评", "好"),
    ]


def test_a_file_beside_the_class_folders_is_counted_unread(read, write, tmp_path):
    write("neg/1.txt", "dull")
    write("words.bin", b"\xff")
    assert read(tmp_path, "label skip") == [("neg", None), (None, "no_label")]


def test_deeper_folders_need_their_level_named(read, write, tmp_path):
    write("test/pos/1.txt", "good")
    write("train/pos/1.txt", "fun")
    with pytest.raises(InputError, match="more than one folder down"):
        read(tmp_path)
    expected = [("test/pos/1.txt", "pos"), ("train/pos/1.txt", "pos")]
    assert read(tmp_path / "*", "id label") == expected
    assert read(tmp_path / "*/*/*.txt", "id label", format="folders") == expected


def test_a_flat_folder_is_predicted_under_any_column_name(read, write, tmp_path):
    write("1.txt", "a\nb")
    rows = read(tmp_path, "id text_0", labelled=False, format="folders", text="review")
    assert rows == [("1.txt", "a\nb")]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["neg.txt", "pos.TXT"], ["neg", "pos"]),
        (["reviews.neg", "reviews.pos"], ["neg", "pos"]),
        (["neg.dat", "pos.dat"], ["neg", "pos"]),
        (["neg", "pos"], ["neg", "pos"]),
        (["alt.atheism", "sci.med"], ["alt.atheism", "sci.med"]),
        (["comp.mac.hardware", "comp.pc.hardware"], ["comp.mac", "comp.pc"]),
    ],
)
def test_a_file_per_class_is_labelled_by_its_name(read, write, names, labels):
    paths = [write(names[0], "a\x85b\r\n \r\nc"), write(names[1], "d\n")]
    first, second = labels
    assert read(paths, format="lines") == [(first, "a\x85b"), (first, "c"), (second, "d")]


def test_a_txt_file_could_be_anything_so_it_needs_an_explicit_format(read, write):
    with pytest.raises(InputError, match=r"pos.txt does not tell its format. Set input\.format"):
        read(write("pos.txt", "good\n"))


def test_fasttext_labels_are_taken_out_of_the_text(read, write):
    path = write("a.train", "__label__pos good  fun\n\nno label\ndull __label__neg\n")
    assert read(path) == [("pos", "good  fun"), (None, "no label"), ("neg", "dull ")]
    assert read(path, "text_0", labelled=False) == ["good  fun", "no label", "dull "]


def test_several_fasttext_labels_make_lists(read, write):
    path = write("a.txt", "__label__a one\n__label__a __label__b\ttwo\n")
    assert read(path) == [(["a"], "one"), (["a", "b"], "two")]
    assert read(path, "keep_0", labelled=False, keep="label") == ["a", "a b"]
