import json

import pyarrow as pa
import pytest

from textclf_spark.config import Config, settings
from textclf_spark.features.analyser import Analyser


@pytest.fixture(scope="session")
def terms():
    """A function that counts each document's terms, with an analyser saved and loaded again."""

    def terms(*columns, input=None, **features):
        original = settings.build_analyser(Config(input=input or {}, features=features))
        analyser = Analyser.from_json(json.loads(json.dumps(original.to_json())))
        assert analyser == original
        names, counts = analyser.analyse([pa.array(column, pa.string()) for column in columns])
        names = names.to_pylist()
        assert len(set(names)) == len(names)
        return [
            {names[row]: int(document[row]) for row in document.nonzero()[0]}
            for document in counts.toarray().T
        ]

    return terms
