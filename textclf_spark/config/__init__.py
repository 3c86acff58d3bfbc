"""Load and validate the settings, so that a mistake is refused before any work starts."""

from textclf_spark.config.loading import ConfigLike, load
from textclf_spark.config.settings import Config

__all__ = ["Config", "ConfigLike", "load"]
