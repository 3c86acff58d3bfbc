"""The explain command."""

from collections.abc import Iterator, Sequence

from textclf_spark.core.text import align_columns, pluralise, printable, truncate
from textclf_spark.engine.choice import requested_engine
from textclf_spark.errors import InputError, listed
from textclf_spark.model import saving
from textclf_spark.model.explanation import Explanation
from textclf_spark.model.model import Model
from textclf_spark.storage.location import Location

_SHOWN = 20


def explain(text: Sequence[str], model: str, *, engine: str | None = None) -> str:
    """`text` has one value for each column that the model reads, or the words of one text."""
    requested_engine(engine)  # Only checked: explaining runs no pass.
    predictor = saving.load(Location.of(model))
    names, analyser = predictor.analyser.columns, predictor.analyser
    if len(names) > 1 and len(text) != len(names) and not analyser.email:
        raise InputError(f"The model reads {listed(names)}. Give one quoted value for each.")
    whole = len(names) == 1 or len(text) != len(names)
    document = " ".join(text) if whole else dict(zip(names, text, strict=True))
    found, (answer,) = Model(predictor).explain(document), Model(predictor).predict([document])
    lines = *_answer(found, answer), *_reasons(found, predictor.classifier is not None)
    return "\n".join(map(printable, lines))


def _answer(found: Explanation, answer: str | list[str] | None) -> Iterator[str]:
    sure = "" if found.probability is None else f", with probability {found.probability:.3f}"
    if isinstance(answer, list):
        yield f"Predicted: {', '.join(answer)}" if answer else "No label reaches its threshold."
        yield f"Most probable: {found.label}{sure}"
    elif answer is None:
        yield f"Rejected by [decision]: the best answer is not sure enough{sure}."
    else:
        yield f"Predicted: {answer}{sure}"
        if answer != found.label:
            yield f"{found.label} scores best, but [decision] prefers {answer}."


def _reasons(found: Explanation, has_terms: bool) -> Iterator[str]:
    if found.rule:
        yield f"By the rule: {found.rule}"
        return
    rival = found.rival or f"not {found.label}"
    yield f"{found.label} leads {rival} by {found.lead:.4f}."
    if not len(found.terms):
        yield "The model has no weight for " + (
            "any term of this text." if has_terms else "single terms."
        )
        return
    rows = [
        [
            truncate(term, 40),
            count,
            f"{effect:+.4f}",
            found.label if effect > 0 else rival if effect < 0 else "-",
        ]
        for term, count, effect in zip(*found.terms[:_SHOWN].to_pydict().values(), strict=True)
    ]
    if rest := found.terms["contribution"][_SHOWN:].to_pylist():
        rows.append([f"({pluralise(len(rest), 'more term')})", "", f"{sum(rest):+.4f}", ""])
    if found.base is not None:
        rows.append(["(before any term)", "", f"{found.base:+.4f}", ""])
    yield ""
    yield from align_columns([["term", "count", "contribution", "favours"], *rows])
    if found.base is None:
        yield "Each contribution is the lead that is lost without that term. They do not add up."
