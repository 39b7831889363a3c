"""Classify predicates into the paper's classes: utterance, intention and aspect."""

import re
import tomllib
import unicodedata
from collections.abc import Callable
from functools import cache
from importlib.resources import files

import pyarrow as pa

from scenefold.core.arrays import Column, map_distinct, set_columns
from scenefold.core.settings.quality import AnalysisSettings

PREDICATE_CLASSES = ("utterance", "intention", "aspect")
DEFAULT_CLASS = "other"

JAPANESE_PATTERN = re.compile("[\u3041-\u30ff\u4e00-\u9fff]")


def add_predicate_class(labels: pa.Table, settings: AnalysisSettings) -> pa.Table:
    """Return `labels` with a `predicate_class` column."""
    return set_columns(labels, predicate_class=classify_predicates(labels["predicate"], settings))


def classify_predicates(predicates: Column, settings: AnalysisSettings) -> pa.Array:
    """Return the class of each of `predicates`, or `DEFAULT_CLASS` if no phrase matches.

    The outermost verb determines the class: "stop trying to talk" is an aspect.
    """

    def classify_predicate(predicate: str) -> str:
        text = unicodedata.normalize("NFKC", predicate)
        return _build_classifier(_detect_language(text), settings)(text) or DEFAULT_CLASS

    return map_distinct(predicates, classify_predicate, pa.string())


def _detect_language(text: str) -> str:
    return "japanese" if JAPANESE_PATTERN.search(text) else "english"


@cache
def _build_classifier(language: str, settings: AnalysisSettings) -> Callable[[str], str | None]:
    """Build the classifier for `language`. Phrases in `settings` override built-in ones."""
    builtin_phrases = tomllib.loads(
        (files(__package__) / "predicate_classes.toml").read_text("utf-8")
    )[language]
    class_by_phrase: dict[str, str] = {}
    custom_phrases = {
        class_name: getattr(settings, class_name)
        for class_name in (DEFAULT_CLASS, *PREDICATE_CLASSES)
    }
    for class_name, phrases in [*custom_phrases.items(), *builtin_phrases.items()]:
        for phrase in (unicodedata.normalize("NFKC", phrase) for phrase in phrases):
            if _detect_language(phrase) == language:
                class_by_phrase.setdefault(phrase, class_name)
    # Lazy imports, so that a campaign loads only the dictionaries of its languages.
    if language == "english":
        from scenefold.stages.vocabulary import english_classifier

        return english_classifier.build_classifier(class_by_phrase)
    from scenefold.stages.vocabulary import japanese_classifier

    return japanese_classifier.build_classifier(class_by_phrase)
