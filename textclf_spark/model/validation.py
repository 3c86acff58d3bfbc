"""Check that a loaded model's parts fit together. A part that does not is a ValueError.

SciPy and the compiled kernel trust the indices that they are given, so a wrong one would crash the
process. Models of release 0.1.0 have no digests, and for them this is the only guard.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.mixture import Mixture
from textclf_spark.classifiers.neighbours import Neighbours
from textclf_spark.classifiers.rbf_svm import RbfSvm
from textclf_spark.classifiers.scores import Scores
from textclf_spark.classifiers.tree import Tree
from textclf_spark.features.topics import Topics
from textclf_spark.model.blend import Blend
from textclf_spark.model.classifier import CountClassifier, MatrixClassifier
from textclf_spark.model.embedding import EmbeddingClassifier
from textclf_spark.model.predictor import Predictor

_FLOATS, _INTEGERS, _BOOLEANS = "f", "iu", "b"  # NumPy's kinds of dtype.


def check_table(table: pa.Table) -> None:
    """Check a table's offsets and UTF-8, and that it has no nulls, before anything reads it."""
    table.validate(full=True)
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_list = isinstance(column.type, pa.ListType | pa.LargeListType)
        nulls = column.null_count or (is_list and pc.list_flatten(column).null_count)
        _require(not nulls, f"its column {name} has nulls")


def check_predictor(predictor: Predictor) -> None:
    classes, terms, classifier = predictor.classes, predictor.terms, predictor.classifier
    are_names = isinstance(classes, list) and all(isinstance(label, str) for label in classes)
    _require(are_names and len(set(classes)) == len(classes) > 0, "its classes are not distinct")
    _require(terms.type in (pa.string(), pa.large_string()), "its terms are not text")
    out_of_order = pc.any(pc.greater_equal(terms[:-1], terms[1:])).as_py()
    _require(not out_of_order, "its terms are out of order")
    for positions in predictor.columns:
        _check_array("positions", positions, (len(positions),), _INTEGERS)
        _check_range("positions", positions, len(terms))
        _require((positions[1:] > positions[:-1]).all(), "its positions are out of order")
    n_problems, n_answers = predictor.rule.policy.mode.score_shape(len(classes))
    sizes = [len(positions) for positions in predictor.columns]
    if isinstance(classifier, CountClassifier):
        _require(len(classifier.scorers) == len(sizes) == n_problems, "it lacks a scorer")
        for scorer, n_terms in zip(classifier.scorers, sizes, strict=True):
            _check_linear(scorer, n_terms, n_answers)
    elif isinstance(classifier, Blend):
        _check_blend(classifier)
    elif isinstance(classifier, EmbeddingClassifier):
        _require(sizes == [0], "its positions do not fit its terms")
        _check_embedding_classifier(classifier, len(classes))
    elif classifier:
        _require(sizes == [len(terms)], "its positions do not fit its terms")
        _check_matrix_classifier(classifier, len(terms), len(classes))
    for family in predictor.analyser.families:
        if isinstance(family, Topics):
            _check_topics(family)
    _check_description(predictor)


def _check_blend(blend: Blend) -> None:
    weights = np.array(blend.weights.weights, float)
    _check_array("members' weights", weights, (max(len(blend.members), 1),))
    is_finite = np.isfinite([*weights, blend.weights.bias]).all()
    _require(is_finite and (weights > 0).all(), "its members' weights are out of range")
    for member in blend.members:
        check_predictor(member)


def _check_embedding_classifier(classifier: EmbeddingClassifier, n_classes: int) -> None:
    constants, scorer, encoder = classifier.constants, classifier.scorer, classifier.encoder
    _require(encoder, "it lacks its encoder")
    _require(constants.fixed_scores.shape == (n_classes,), "its fixed scores are misshapen")
    if encoder and isinstance(scorer, Linear):
        _check_linear(scorer, encoder.settings.dimensions, len(constants.learned_classes))


def _check_matrix_classifier(classifier: MatrixClassifier, n_terms: int, n_classes: int) -> None:
    constants, scorer = classifier.constants, classifier.scorer
    _check_array("idf", constants.idf, (n_terms,))
    _require(constants.fixed_scores.shape == (n_classes,), "its fixed scores are misshapen")
    n_learned = len(constants.learned_classes)
    if isinstance(scorer, Mixture):
        _check_array("components", scorer.n_components, (1,), _INTEGERS)
        _check_linear(scorer, n_terms, n_learned * scorer.n_components.item())
    elif isinstance(scorer, Linear):
        _check_linear(scorer, n_terms, n_learned)
    elif isinstance(scorer, Tree):
        _check_tree(scorer, n_terms, n_learned)
    elif isinstance(scorer, Neighbours):
        _check_neighbours(scorer, n_terms, n_learned)
    elif isinstance(scorer, RbfSvm):
        n_vectors = len(scorer.dual_coef)
        _check_array("support vectors", scorer.support_vectors, (n_vectors, n_terms))
        _check_array("weights", scorer.dual_coef, (n_vectors, n_learned))
        _check_array("bias", scorer.bias, (n_learned,))
        _check_array("gamma", scorer.gamma, (1,))


def _check_linear(scorer: Linear, n_terms: int, n_columns: int) -> None:
    _check_array("weights", scorer.weights, (n_terms, n_columns))
    for values in (scorer.weight_offset, scorer.bias, scorer.empty_scores):
        _check_array("offsets", values, (n_columns,))


def _check_tree(tree: Tree, n_terms: int, n_classes: int) -> None:
    n_nodes = max(len(tree.children), 1)
    _check_array("children", tree.children, (n_nodes, 2), _INTEGERS)
    _check_array("node terms", tree.term, (n_nodes,), _INTEGERS)
    _check_array("thresholds", tree.threshold, (n_nodes,))
    _check_array("leaves", tree.node_scores, (n_nodes, n_classes))
    inner = np.flatnonzero(tree.children[:, 0] >= 0)
    _check_range("children", tree.children[inner], n_nodes)
    _check_range("node terms", tree.term[inner], n_terms)
    # Every child follows its parent, so no walk down the tree can go on for ever.
    _require((tree.children[inner] > inner[:, None]).all(), "its tree has a cycle")


def _check_neighbours(scorer: Neighbours, n_terms: int, n_classes: int) -> None:
    n_docs = max(len(scorer.y), 1)
    _check_array("documents", scorer.x, (n_docs, n_terms))
    _check_array("labels", scorer.y, (n_docs, n_classes), _BOOLEANS)
    _check_array("keys", scorer.keys, (n_docs, 2), _INTEGERS)
    _check_array("label mode", scorer.multilabel, (1,), _BOOLEANS)
    _check_array("neighbours", scorer.k, (1,), _INTEGERS)
    _require(scorer.k.item() > 0, "it has no neighbours")


def _check_topics(topics: Topics) -> None:
    for _, model in topics.models:
        if model.words:
            _check_array("topics", model.matrix, (len(model.names), len(model.idf)))


def _check_description(predictor: Predictor) -> None:
    """Check what model.json says against the classes, by deciding for a document with no terms."""
    rule, classes, candidate = predictor.rule, predictor.classes, predictor.candidate
    policy, shape = rule.policy, rule.policy.mode.score_shape(len(classes))
    _require(len(rule.thresholds) in (0, shape[0]), "its thresholds do not fit its classes")
    _require(len(policy.prior_ratio) in (0, len(classes)), "its priors do not fit its classes")
    _require(not rule.calibration or rule.calibration.temperature > 0, "its temperature is 0")
    for rules in candidate.all_rules:
        rules.check_classes(classes)
    analyser = predictor.analyser
    needed = {*candidate.rule_columns, *(name for f in analyser.families for name in f.columns)}
    _require(needed <= set(analyser.columns), "it reads a column that it does not list")
    if predictor.classifier:
        candidate.weighting.apply(sparse.csr_array((1, 1)))
    rule.decide(Scores(np.zeros((1, *shape)), np.ones((1, shape[0])), np.ones(1, int)))


def _check_array(name: str, array: Any, shape: tuple[int, ...], kinds: str = _FLOATS) -> None:
    """Check a dense array or a CSR matrix."""
    _require(array.shape == shape, f"its {name} have the shape {array.shape}, not {shape}")
    values = array
    if sparse.issparse(array):
        values, offsets = array.data, array.indptr
        in_order = offsets[0] == 0 and (offsets[1:] >= offsets[:-1]).all()
        _require(in_order and offsets[-1] == len(values), f"the rows of its {name} overlap")
        _check_range(name, array.indices, shape[1])
    _require(values.dtype.kind in kinds, f"its {name} have the type {values.dtype}")
    _require(kinds != _FLOATS or not np.isnan(values).any(), f"its {name} are not all numbers")


def _check_range(name: str, indices: Any, size: int) -> None:
    in_range = not indices.size or 0 <= indices.min() <= indices.max() < size
    _require(in_range, f"an index of its {name} is out of range")


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
