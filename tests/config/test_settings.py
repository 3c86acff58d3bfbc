import numpy as np
import pytest

from textclf_spark import Config, InputError
from textclf_spark.config import load, recorded
from textclf_spark.config.settings import expand_grid


def test_a_value_is_read_as_its_settings_type():
    config = load(None, ["input.label=2024", "model.alpha=[0.1,1]", "select.k=all"])
    assert (config.input.label, config.model.alpha, config.select.k) == ("2024", (0.1, 1), ("all",))
    assert load(None, ["select.k=[10_000, all]"]).select.k == (10_000, "all")
    assert load(None, ['input.text=["a,b", c]']).input.text == ("a,b", "c")
    assert load(None, ["decision.costs.ham.spam=10"]).decision.costs == {"ham": {"spam": 10}}


def test_assignments_override_a_file_with_a_bom_and_crlf(tmp_path):
    path = tmp_path / "a.toml"
    path.write_bytes(b"\xef\xbb\xbf[evaluate]\r\nfolds = 3\r\nseed = 4\r\n")
    config = load(path, ["evaluate.seed=5"])
    assert (config.evaluate.folds, config.evaluate.seed) == (3, 5)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("model.alhpa=1", "no setting model.alhpa. Did you mean model.alpha"),
        ("model.min_df=1", "Did you mean features.min_df"),
        ("select.method=chi", 'select.method = "chi" is unknown. Did you mean "chi2"'),
        ("select.k=0", "select.k = .* above 0"),
        ("model.alpha=0", "model.alpha = .* greater than 0"),
        ("model.alpha=nan", "model.alpha"),
        ("model.alpha=[]", "model.alpha is an empty list"),
        ("evaluate.folds=1", "evaluate.folds"),
        ("features.min_n=3", "above features.max_n"),
        ("model.alpha=0.1,1", "list in brackets"),
        ("model.kind=svm,knn", "list in brackets"),
        ("features.drop=sent,via", "list in brackets"),
        ("decision.costs.ham=10", r"decision\.costs\.TRUE\.PREDICTED"),
        ("folds", "section.key=VALUE"),
    ],
)
def test_a_mistake_names_the_setting(assignment, message):
    with pytest.raises(InputError, match=message):
        load(None, [assignment])


def test_a_mistake_in_a_dict_is_named_too():
    with pytest.raises(InputError, match=r"Did you mean \[select\]"):
        load({"selection": {"k": 5}})
    with pytest.raises(InputError, match=r'nested: write ."select": ."k"'):
        load({"select.k": 5})


def test_python_gives_arrays_ranges_and_paths(tmp_path):
    (file := tmp_path / "rules.toml").write_text("[[rule]]\nlabel = 'a'\nwords = ['b']")
    config = Config(
        model={"c": np.logspace(-1, 1, 3), "neighbours": range(1, 3), "overrides": file},
        select={"k": np.array([5, 50])},
    )
    assert config.model.c == pytest.approx((0.1, 1, 10))
    assert (config.model.neighbours, config.select.k) == ((1, 2), (5, 50))
    assert config.model.overrides == (str(file),)


def test_candidates_that_differ_only_in_an_axis_they_lack_merge():
    model = {
        "kind": ["multinomial", "bernoulli"],
        "weighting": ["count", "binary"],
        "alpha": [1, 1.0],
    }
    assert [point.name for point in expand_grid(Config(model=model, select={"k": 5}))] == [
        "multinomial weighting=count alpha=1.0 method=chi2 k=5 max_n=2 min_df=2",
        "multinomial weighting=binary alpha=1.0 method=chi2 k=5 max_n=2 min_df=2",
        "bernoulli alpha=1.0 method=chi2 k=5 max_n=2 min_df=2",
    ]


def test_quotes_of_either_kind_keep_a_comma_in_its_value():
    assert load(None, ["input.keep=['a, b', \"c,d\", it's]"]).input.keep == ("a, b", "c,d", "it's")
    assert load(None, ["features.drop=['a,']"]).features.drop == ("a,",)


def test_an_empty_string_clears_an_optional_setting():
    file = {"decision": {"target_precision": 0.9}, "input": {"group": "author"}}
    config = load(file, ["decision.target_precision=", "input.group=", "features.time="])
    assert (config.decision.target_precision, config.input.group) == (None, None)
    assert config.features.time == ""  # Which turns it off, where None would follow input.time.


def test_a_store_records_only_what_was_given_and_merges_tables():
    old = {"evaluate": {"metric": "accuracy"}, "decision": {"costs": {"ham": {"spam": 10}}}}
    given = recorded.explicit_settings(
        load(None, ["decision.costs.spam.ham=2", "evaluate.folds=3"])
    )
    config = recorded.apply_overrides(old, given)
    assert (config.evaluate.metric, config.evaluate.folds) == ("accuracy", 3)
    assert config.decision.costs == {"ham": {"spam": 10}, "spam": {"ham": 2}}
    assert recorded.apply_overrides(old, {"decision": {"costs": {}}}).decision.costs == {}
