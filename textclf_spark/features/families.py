"""The registry of feature families. Its keys are saved in models, so they must not change."""

from textclf_spark.features.batch import Family
from textclf_spark.features.character_ngrams import CharacterNgrams
from textclf_spark.features.columns import Categories, Clock
from textclf_spark.features.grammar import Grammar
from textclf_spark.features.signals import Signals
from textclf_spark.features.topics import Topics

FAMILIES: dict[str, type[Family]] = {
    "characters": CharacterNgrams,
    "signals": Signals,
    "clock": Clock,
    "categories": Categories,
    "grammar": Grammar,
    "topics": Topics,
}
