"""Turn annotators' action labels on videos into a validated, versioned dataset."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scenefold.core.errors import DataError, ScenefoldError, UnfinishedBuildError, UsageError

if TYPE_CHECKING:
    from scenefold.core.summary import Summary
    from scenefold.evaluate.answers import AnswerScores
    from scenefold.evaluate.detection.scoring import DetectionScores
    from scenefold.evaluate.entailment.pairs import EntailmentSet
    from scenefold.evaluate.entailment.writer import entailment
    from scenefold.evaluate.scoring import score
    from scenefold.evaluate.sentences.judge import judge
    from scenefold.evaluate.sentences.judgement import Judgement
    from scenefold.logic.answer import Answer
    from scenefold.logic.checker import Checker, query
    from scenefold.pipeline.local import build
    from scenefold.release.reader import Release, open_release
    from scenefold.report.timeline_plot import TimelinePlot, plot_timeline

__all__ = [
    "Answer",
    "AnswerScores",
    "Checker",
    "DataError",
    "DetectionScores",
    "EntailmentSet",
    "Judgement",
    "Release",
    "ScenefoldError",
    "Summary",
    "TimelinePlot",
    "UnfinishedBuildError",
    "UsageError",
    "build",
    "entailment",
    "judge",
    "open_release",
    "plot_timeline",
    "query",
    "score",
]

# Imported lazily, so that `--help` and DAG parsing load no library that is slow to import.
_LAZY_EXPORT_MODULES = {
    "build": "pipeline.local",
    "entailment": "evaluate.entailment.writer",
    "score": "evaluate.scoring",
    "AnswerScores": "evaluate.answers",
    "DetectionScores": "evaluate.detection.scoring",
    "EntailmentSet": "evaluate.entailment.pairs",
    "judge": "evaluate.sentences.judge",
    "Judgement": "evaluate.sentences.judgement",
    "open_release": "release.reader",
    "query": "logic.checker",
    "Answer": "logic.answer",
    "Checker": "logic.checker",
    "Release": "release.reader",
    "Summary": "core.summary",
    "plot_timeline": "report.timeline_plot",
    "TimelinePlot": "report.timeline_plot",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_EXPORT_MODULES:
        raise AttributeError(f"module 'scenefold' has no attribute {name!r}")
    return getattr(import_module(f"scenefold.{_LAZY_EXPORT_MODULES[name]}"), name)
