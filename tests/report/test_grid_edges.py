"""The advice for a winner at the edge of its grid. Each grid is listed best first."""

import re

import pyarrow as pa
import pytest

from textclf_spark.config import Config, settings
from textclf_spark.report.figures import RankedCandidate, grid_edge_advice
from textclf_spark.report.run import Run
from textclf_spark.storage.location import Location


@pytest.fixture
def advise(tmp_path):
    def advice(grid, means=None, terms=0, config=None, **facts):
        folder = Location.of(tmp_path)
        if terms:
            (folder / "terms").write_table(pa.table({"df": [2] * terms}))
        manifest = {"settings": Config(**config or {}).model_dump(), "training_documents": 1000}
        means = means or [0.9 - i / 100 for i in range(len(grid))]
        candidates = [
            RankedCandidate("", {"kind": "multinomial", **params}, "", rank, mean, None, 0)
            for rank, (params, mean) in enumerate(zip(grid, means, strict=True), 1)
        ]
        return "".join(grid_edge_advice(Run(folder, manifest | facts), candidates))

    return advice


def along(axis, *values):
    """None leaves the axis out, as the grid does at a selection axis's default."""
    return [{} if value is None else {axis: value} for value in values]


def test_the_demo_is_advised_on_alpha_alone(advise):
    grid = [{"alpha": alpha, "k": k} for k in (1_000_000, 10_000) for alpha in (1.0, 0.3, 0.1)]
    assert advise(grid, model_terms=50_000) == (
        "The winner has the largest alpha tried (1.0). "
        "A larger one may do better: add values to model.alpha."
    )


@pytest.mark.parametrize(
    ("setting", "values", "end", "shown"),
    [
        ("model.alpha", (0.01, 0.1), "smallest", "0.01"),
        ("model.c", (10.0, 1.0), "largest", "10.0"),
        ("model.neighbours", (5, 30), "smallest", "5"),
        ("select.k", (100, 10), "largest", "100"),
        ("select.k", (100, "all"), "smallest", "100"),
        ("select.significance", (0.05, None), "smallest", "0.05"),
        ("select.shortlist", (None, 100), "largest", "300"),
        ("features.max_n", (2, 1), "largest", "2"),
        ("features.min_df", (2, 5), "smallest", "2"),
        ("features.max_df", (0.5, 100), "largest", "0.5"),
        ("features.max_df", (100, None), "smallest", "100"),
    ],
)
def test_an_edge_names_its_setting(advise, setting, values, end, shown):
    axis, further = setting.partition(".")[2], end.removesuffix("st") + "r"
    assert advise(along(axis, *values)) == (
        f"The winner has the {end} {axis} tried ({shown}). "
        f"A {further} one may do better: add values to {setting}."
    )


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("alpha", (0.3, 1.0, 0.1)),
        ("alpha", (1.0,)),
        ("min_df", (1, 2)),
        ("max_n", (1, 2)),
        ("k", ("all", 100)),
        ("k", (100, "all", 10)),
        ("k", (1, 10)),
        ("max_df", (None, 0.5)),
        ("significance", (None, 0.05)),
        ("interpolation", (1.0, 0.5)),
        ("interpolation", (0.0, 0.5)),
        ("neighbours", (1000, 30)),
        ("sample", (2000, 500)),
        ("per_class", (True, None)),
        ("weighting", ("count", "binary")),
    ],
)
def test_there_is_no_advice_inside_the_grid_or_at_a_limit(advise, axis, values):
    assert advise(along(axis, *values)) == ""


def test_max_n_stops_at_min_n_and_at_its_limit(advise):
    assert advise(along("max_n", 2, 3), config={"features": {"min_n": 2}}) == ""
    assert advise(along("max_n", 3, 2), config={"limits": {"max_n": 3}}) == ""


@pytest.mark.parametrize(
    ("known", "advised"),
    [
        ({"model_terms": 99}, False),
        ({"model_terms": 100}, True),
        ({"terms": 100}, False),
        ({"terms": 101}, True),
    ],
)
def test_k_stops_at_the_number_of_terms(advise, known, advised):
    assert bool(advise(along("k", 100, 10), **known)) == advised


def test_a_tie_with_the_neighbour_is_no_reason_to_go_further(advise):
    assert advise(along("alpha", 0.1, 0.3, 1.0), [0.9, 0.9 - 1e-15, 0.8]) == ""
    assert "smallest alpha" in advise(along("alpha", 0.1, 1.0, 0.3), [0.9, 0.9, 0.8])


def test_only_candidates_of_the_winners_kind_count(advise):
    other = {"kind": "complement", "alpha": 5.0}
    assert advise([{"alpha": 1.0}, other]) == ""
    assert "largest alpha" in advise([{"alpha": 1.0}, other, {"alpha": 0.1}])


def test_a_method_without_an_axis_is_not_taken_to_have_tried_its_default(advise):
    assert advise([{"method": "forward", "shortlist": 50}, {"method": "chi2"}]) == ""


def test_a_lower_is_better_metric_is_advised_alike(advise):
    assert "largest alpha" in advise(along("alpha", 1.0, 0.1), [0.1, 0.2])


def test_several_edges_share_one_line(advise):
    assert advise([{"alpha": 1.0, "k": 10}, {"alpha": 0.1, "k": 100}]) == (
        "The winner has the largest alpha tried (1.0) and the smallest k tried (10). "
        "Going further may do better: add values to model.alpha and select.k."
    )


def test_every_numeric_axis_of_the_settings_is_covered(advise):
    numeric = [
        name
        for name, field in settings.all_settings().items()
        if re.match(r"model\.|select\.|features\.(max_n|m.._df)", name)
        and field.default
        and type(field.default[0]) in (int, float)
    ]
    assert len(numeric) >= 15
    for name in numeric:
        axis = name.partition(".")[2]
        grids = along(axis, 0.5, 0.25), along(axis, 3, 2), along(axis, 20, 10)
        assert any(advise(grid).endswith(f"add values to {name}.") for grid in grids), name
