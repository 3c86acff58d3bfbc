"""The commands that learn from a corpus, into a folder of results.

`source` is a path, several paths or a DataFrame. `config` is a TOML file, a nested dict or a
`Config`. Bad input raises `InputError`, and leaves `out` as it was.
"""

from textclf_spark.auditing import steps as auditing
from textclf_spark.commands import steps
from textclf_spark.commands.flows import contest, survey_classes, train_only_candidate
from textclf_spark.commands.job import Job, job
from textclf_spark.commands.result import Result
from textclf_spark.config import ConfigLike, load, settings
from textclf_spark.corpus import steps as planning
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.storage.location import Location, PathLike


def run(
    source: object, out: PathLike, config: ConfigLike = None, *, overwrite: bool = False
) -> Result:
    """Audit, evaluate and train, from one count."""
    with job("run", source, Location.of(out), load(config), overwrite) as this:
        contest(this, _begin(this), audit=True, save=True)
    return Result(out)


def audit(
    source: object, out: PathLike, config: ConfigLike = None, *, overwrite: bool = False
) -> Result:
    """Score every term against every class."""
    with job("audit", source, Location.of(out), load(config), overwrite) as this:
        plan = planning.plan_without_folds(this, planning.survey(this))
        if len(plan.classes) == 1 and not plan.layout.multilabel:
            this.warn("There is only one class, so every score but df is 0.")
        analysed = steps.analyse(this, plan, vectorising=False)
        auditing.audit(this, plan, steps.count(this, plan, analysed))
    return Result(out)


def evaluate(
    source: object, out: PathLike, config: ConfigLike = None, *, overwrite: bool = False
) -> Result:
    """Cross-validate every candidate of the grid, and score the winner on the test split."""
    with job("evaluate", source, Location.of(out), load(config), overwrite) as this:
        contest(this, _begin(this), audit=False, save=False)
    return Result(out)


def train(
    source: object, out: PathLike, config: ConfigLike = None, *, overwrite: bool = False
) -> Result:
    """Save a model. With several candidates, evaluate them first."""
    with job("train", source, Location.of(out), load(config), overwrite) as this:
        found = _begin(this)
        if len(this.grid) > 1:
            contest(this, found, audit=False, save=True)
        else:
            train_only_candidate(this, found)
    return Result(out)


def _begin(this: Job) -> LabelCounts:
    if idle := settings.idle(this.config):
        this.warn(
            f"No candidate uses {', '.join(idle)}. Check model.kind, model.weighting and "
            "select.method."
        )
    return survey_classes(this)
