"""MLflow's loader of a logged model. Logged models record this module's name.

It imports neither MLflow nor the driver's libraries, so a server needs only what executors do.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textclf_spark.model.model import Model


@dataclass(frozen=True)
class PyfuncModel:
    model: Model

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """Return the columns of `predictions` for a pandas DataFrame, with the same index."""
        if len(model_input) == 1 and all(isinstance(cell, list) for cell in model_input.iloc[0]):
            # MLflow makes one row of {"text": [...]}, the form in which requests give columns.
            model_input = model_input.explode(list(model_input), ignore_index=True)
        if email := self.model._predictor.analyser.email:  # A null is an empty message.
            model_input = model_input.fillna({email: ""})
        answers = self.model.predict_table(model_input).to_pandas()
        return answers.set_axis(model_input.index)

    def get_raw_model(self) -> Model:
        return self.model


def _load_pyfunc(path: str) -> PyfuncModel:
    # MLflow has put the logged copy of the package first on the path. If this process runs another
    # copy, the workers of its later commands would import the wrong one.
    logged_code = Path(path).resolve().parents[1] / "code"
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != logged_code]
    return PyfuncModel(Model.load(path))
