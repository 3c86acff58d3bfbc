"""Write docs/settings.md from the defaults and docstrings of the settings."""

import itertools
import json
from pathlib import Path

from pydantic.fields import FieldInfo

from textclf_spark.classifiers.kinds import KINDS
from textclf_spark.config.settings import all_settings
from textclf_spark.selection.filters import STRENGTH, WRAPPERS
from textclf_spark.selection.term_scores import METHODS

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
OPENING = """\
# Settings

<!-- Written by scripts/document_settings.py. Edit that, or the docstrings in config/. -->

Give settings in a TOML file such as [`conf/default.toml`](../conf/default.toml), with `--set`, or
both: `--set` wins. [In Python](python.md#settings) they can also be a dict. An unknown name or a
bad value is refused before any work starts.

```sh
textclf run reviews.csv --out out/reviews --config conf/default.toml \\
  --set input.label=stars --set 'model.alpha=[0.1,1]' --set select.k=all
```

`--set` reads a value as the setting's type, so `input.label=2024` names a column. Quote a list for
the shell. Reach into a table with more dots: `decision.costs.ham.spam=10`. An empty value, as
in `input.group=`, clears a setting that is unset by default. In a list, put double quotes around
an item that has a comma, and double any that it holds.

## The grid

A setting marked as an axis takes one value or a list. Each combination of values is a candidate,
and [evaluation](evaluation.md) picks the winner. A classifier ignores the axes that it does not
have, and candidates that are then equal merge. The defaults span 16 candidates.
"""
SEE_ALSO = {
    "input": "[input](input.md) and [splits](evaluation.md#splits)",
    "features": "[tokens](tokens.md) and [features](features.md)",
    "select": "[selection](audit.md#selection)",
    "model": "[classifiers](classifiers.md) and [blends](blends.md)",
    "evaluate": "[evaluation](evaluation.md) and [the metrics' names](tables.md#metric-names)",
    "decision": "[the decision rule](evaluation.md#the-decision-rule), and "
    "[changing it after training](predicting.md#change-a-threshold-without-training-again)",
    "audit": "[the audit](audit.md)",
    "predict": "[predicting](predicting.md) and [drift](drift.md)",
    "output": "[exports](predicting.md#export-to-json-lines-or-a-spreadsheet)",
    "retrain": "[retraining](retraining.md)",
    "limits": "[limits](input.md#limits)",
}
CHOICES = {"select.method": [*METHODS, STRENGTH, *WRAPPERS], "model.kind": KINDS}


def is_axis(name: str, field: FieldInfo) -> bool:
    """Return whether a setting is a grid axis. `input.text` has an axis's type, but is not one."""
    never_empty = any(getattr(rule, "min_length", 0) for rule in field.metadata)
    return never_empty and not name.startswith("input.")


def format_default(field: FieldInfo) -> str:
    value = field.get_default(call_default_factory=True)
    if isinstance(value, tuple) and len(value) == 1:
        (value,) = value
    return "unset" if value is None else f"`{json.dumps(value)}`"


def table_row(name: str, field: FieldInfo) -> str:
    description = field.description
    if name in CHOICES:
        description += " One of " + ", ".join(f"`{choice}`" for choice in CHOICES[name]) + "."
    axis = "yes" if is_axis(name, field) else ""
    return f"| `{name}` | {format_default(field)} | {axis} | {description} |"


def page() -> str:
    lines = [OPENING]
    for section, settings in itertools.groupby(
        all_settings().items(), lambda item: item[0].split(".")[0]
    ):
        lines += [f"## `[{section}]`", "", f"See {SEE_ALSO[section]}.", ""]
        lines += ["| Setting | Default | Axis | Meaning |", "|---|---|---|---|"]
        lines += [*itertools.starmap(table_row, settings), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
