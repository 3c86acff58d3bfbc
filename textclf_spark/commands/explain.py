"""The explain command: describe in text why a model gives its answer for one document."""

from collections.abc import Iterator, Sequence

from textclf_spark.core.text import align_columns, pluralise, printable, truncate
from textclf_spark.engine.choice import requested_engine
from textclf_spark.errors import InputError, listed
from textclf_spark.model import saving
from textclf_spark.model.explanation import Explanation
from textclf_spark.model.model import Model
from textclf_spark.storage.location import Location

_MAX_TERMS_SHOWN = 20


def explain(text: Sequence[str], model: str, *, engine: str | None = None) -> str:
    """Explain `text`, which is the words of one text, or one value per column of the model."""
    requested_engine(engine)  # Only checked: explaining runs no pass.
    predictor = saving.load(Location.of(model))
    names, analyser = predictor.analyser.columns, predictor.analyser
    if len(names) > 1 and len(text) != len(names) and not analyser.email:
        raise InputError(f"The model reads {listed(names)}. Give one quoted value for each.")
    is_one_text = len(names) == 1 or len(text) != len(names)
    document = " ".join(text) if is_one_text else dict(zip(names, text, strict=True))
    why, (answer,) = Model(predictor).explain(document), Model(predictor).predict([document])
    lines = *_answer_lines(why, answer), *_reason_lines(why, predictor.classifier is not None)
    return "\n".join(map(printable, lines))


def _answer_lines(why: Explanation, answer: str | list[str] | None) -> Iterator[str]:
    probability = "" if why.probability is None else f", with probability {why.probability:.3f}"
    if isinstance(answer, list):
        yield f"Predicted: {', '.join(answer)}" if answer else "No label reaches its threshold."
        yield f"Most probable: {why.label}{probability}"
    elif answer is None:
        yield f"Rejected by [decision]: the best answer is not sure enough{probability}."
    else:
        yield f"Predicted: {answer}{probability}"
        if answer != why.label:
            yield f"{why.label} scores best, but [decision] prefers {answer}."


def _reason_lines(why: Explanation, has_terms: bool) -> Iterator[str]:
    if why.rule:
        yield f"By the rule: {why.rule}"
        return
    rival = why.rival or f"not {why.label}"
    yield f"{why.label} leads {rival} by {why.lead:.4f}."
    if not len(why.terms):
        missing = "any term of this text" if has_terms else "single terms"
        yield f"The model has no weight for {missing}."
        return
    rows = []
    for term, count, effect in zip(*why.terms[:_MAX_TERMS_SHOWN].to_pydict().values(), strict=True):
        favoured = why.label if effect > 0 else rival if effect < 0 else "-"
        rows.append([truncate(term, 40), count, f"{effect:+.4f}", favoured])
    if rest := why.terms["contribution"][_MAX_TERMS_SHOWN:].to_pylist():
        rows.append([f"({pluralise(len(rest), 'more term')})", "", f"{sum(rest):+.4f}", ""])
    if why.base is not None:
        rows.append(["(before any term)", "", f"{why.base:+.4f}", ""])
    yield ""
    yield from align_columns([["term", "count", "contribution", "favours"], *rows])
    if why.base is None:
        yield "Each contribution is the lead that is lost without that term. They do not add up."
