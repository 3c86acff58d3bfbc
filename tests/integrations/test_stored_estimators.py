"""A pipeline and a pickle that another session saved keep opening."""

import pickle

import pytest
from pyspark.ml import PipelineModel

from tests.fixtures.make_estimators import FOLDER
from textclf_spark import InputError
from textclf_spark.integrations.archive import ArchivedModel

# With add-one smoothing over 6 terms, "good" has 3/10 in the class 10 and 1/10 in the class 2.
P_GOOD = 3 / 4


@pytest.fixture
def classifier():
    return pickle.loads((FOLDER / "classifier.pickle").read_bytes())


def test_a_stored_pickle_answers(classifier):
    assert classifier.predict(["good", "bad"]).tolist() == [10, 2]
    assert classifier.predict_proba(["good"])[0] == pytest.approx([1 - P_GOOD, P_GOOD])


def test_a_stored_pipeline_answers(spark):
    frame = spark.createDataFrame([("good",)], ["review"])
    (row,) = PipelineModel.load(str(FOLDER / "pipeline")).transform(frame).collect()
    assert (row.prediction, row.probability[10]) == (10, pytest.approx(P_GOOD))


def test_a_damaged_archive_is_refused(classifier):
    content = classifier._archive.content
    for damaged in (content[:-100], content.replace(b"multinomial", b"multinomiaL")):
        with pytest.raises(InputError, match="damaged"):
            ArchivedModel.from_bytes(damaged)
