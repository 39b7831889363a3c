"""Parse Label Studio's JSON and JSON-MIN exports into a common `TaskAnnotation` structure."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic.dataclasses import dataclass

from scenefold.core.errors import DataError
from scenefold.core.settings.reading import Role
from scenefold.core.triplets import NOTHING_HAPPENS
from scenefold.formats.regions import check_tool_row_count, format_validation_error
from scenefold.formats.sheet import ToolUser

ASSIGNEE_KEY = "assigned_to"
"""The key, in the data of a kit's task, of the annotator to whom the task is assigned."""

NOTHING_CONTROL = "scenefold_nothing"
"""The name of a kit's checkbox for "nothing happens"."""

EDITOR_KEY = "edited_by"
"""The key, in an annotation of a pulled file, of the user who last saved it."""

_ANNOTATION_KEYS = ("annotations", "completions")
"""A task's key for its annotations, and the key used before Label Studio 1."""

_RoleLookup = Callable[[str], Role | None]
_Time = Annotated[float, Field(allow_inf_nan=False)] | None
_Item = TypeVar("_Item")
_FailFastTuple = Annotated[tuple[_Item, ...], Field(fail_fast=True)]
Branch = Annotated[tuple[str, ...], Field(fail_fast=True, max_length=100)]
"""The path from the root to a nested choice or a taxonomy entry."""


# Slots, because an export has hundreds of thousands of these.
@dataclass(frozen=True, slots=True)
class _Range:
    start: _Time = None
    end: _Time = None


@dataclass(frozen=True, slots=True, config=ConfigDict(coerce_numbers_to_str=True))
class _Value(_Range):
    ranges: _FailFastTuple[_Range] = ()
    timelinelabels: _FailFastTuple[str] = ()
    labels: _FailFastTuple[str] = ()
    choices: _FailFastTuple[str | Branch] = ()
    taxonomy: _FailFastTuple[Branch] = ()
    text: _FailFastTuple[str] | str = ()
    sequence: Any = None
    """The keyframes of a bounding box."""

    @property
    def spans(self) -> tuple[tuple[float | None, float | None], ...]:
        """The (start, end) pairs, or () if the value has no time.

        In a text project `start` is a character offset, and `text` is the quoted string.
        """
        has_seconds = self.start is not None and not isinstance(self.text, str)
        spans = self.ranges or ((self,) if has_seconds else ())
        return tuple((span.start, span.end) for span in spans)

    @property
    def branches(self) -> list[Branch]:
        """The selected paths, excluding those that are a prefix of another selected path."""
        selections = self.choices + self.taxonomy
        branches = [(branch,) if isinstance(branch, str) else branch for branch in selections]
        parents = {branch[:depth] for branch in branches for depth in range(len(branch))}
        return [branch for branch in branches if branch and branch not in parents]

    @property
    def texts(self) -> tuple[str, ...]:
        """The labels and texts, except timeline labels that Label Studio copies onto a box."""
        entered_texts = (self.text,) if isinstance(self.text, str) else self.text
        return (() if self.sequence else self.timelinelabels) + self.labels + entered_texts


_EMPTY_VALUE = _Value()


@dataclass(frozen=True, slots=True)
class Result:
    """The value that one control has for one region."""

    from_name: str = ""
    value: _Value = _EMPTY_VALUE
    id: str | int | None = None
    score: Any = None


class _User(BaseModel):
    id: int | None = None
    email: str | None = None
    annotator: str | None = None
    """Only a pulled file has it. See `ToolUser.annotator`."""


@dataclass(frozen=True, slots=True)
class _Annotation:
    id: Any = None
    updated_at: Any = None
    completed_by: int | str | _User | None = None
    edited_by: _User | None = None
    was_cancelled: bool | None = False
    skipped: bool | None = False
    """The name of `was_cancelled` before Label Studio 1."""
    result: _FailFastTuple[Result] | None = None
    score: Any = None


@dataclass(frozen=True, slots=True)
class _Draft:
    annotation: Any = None
    """The id of the annotation that it edits, if any."""
    updated_at: Any = None
    result: _FailFastTuple[Result] | None = None

    def is_newer_edit(self, annotation: _Annotation) -> bool:
        """Return whether this draft is a later edit of `annotation` with other results."""
        # Label Studio writes ISO 8601 timestamps in UTC, which sort as text.
        is_older = self.updated_at and str(self.updated_at) < str(annotation.updated_at or "")
        is_edit = self.annotation is not None and self.annotation == annotation.id
        return is_edit and not is_older and _get_content(self) != _get_content(annotation)


def _get_content(entry: _Annotation | _Draft) -> list[str]:
    """Return the controls and values of `entry`, independent of the order of its results."""
    return sorted(repr((result.from_name, result.value)) for result in entry.result or ())


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: _FailFastTuple[_Annotation] = Field(
        (), validation_alias=AliasChoices(*_ANNOTATION_KEYS)
    )
    drafts: _FailFastTuple[_Draft | int] | None = None
    """A snapshot export lists only their ids."""


class TaskAnnotation(NamedTuple):
    """One user's annotation of one task. Each group of results is one region.

    Empty `result_groups` means that the user submitted the task without any result.
    """

    task_number: int
    data: dict[str, Any]
    user: ToolUser | None
    result_groups: list[list[Result]]
    score: Any = None
    has_newer_draft: bool = False
    editor: ToolUser | None = None


def normalize_tasks(document: Any) -> Any:
    """Convert one API task, or annotations from a target storage, to a list of tasks.

    Any other `document` is returned unchanged.
    """

    def to_task(entry: Any) -> Any:
        match entry:
            case {"result": _, "task": {"data": data}}:
                return {"data": data, "annotations": [entry]}
        return entry

    if isinstance(document, list):
        return list(map(to_task, document))
    task = to_task(document)
    is_task = isinstance(task, dict) and isinstance(task.get("data"), dict)
    return [task] if is_task and task.keys() & {*_ANNOTATION_KEYS, "predictions"} else document


def substitute_predictions(tasks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Replace the annotations of `tasks` with their predictions, if any task has predictions."""

    def get_predictions(task: dict[str, Any]) -> list[Any]:
        entries = task.get("predictions")  # An export may list only their ids.
        return (
            [entry for entry in entries if isinstance(entry, dict)] if type(entries) is list else []
        )

    if not any(map(get_predictions, tasks)):
        return tasks
    return [task | {"annotations": get_predictions(task)} for task in tasks]


def is_label_studio(document: Any) -> bool:
    """Return whether `document` is a list of JSON or JSON-MIN tasks, from its first task's keys."""
    if not isinstance(document, list) or not all(isinstance(task, dict) for task in document):
        return False
    return not document or not document[0].keys().isdisjoint({"data", "annotation_id", "annotator"})


def parse_task_annotations(
    document: list[dict[str, Any]], lookup_role: _RoleLookup
) -> list[TaskAnnotation]:
    """Return the submitted annotations of the tasks in `document`, or raise `DataError`.

    `lookup_role` returns the role of a control name, or None.
    """
    annotations: list[TaskAnnotation] = []
    task_counts_by_key = Counter(key for task in document for key in task)
    optional_keys = {
        key for key, task_count in task_counts_by_key.items() if task_count < len(document)
    }
    for task_number, task in enumerate(document, 1):
        try:
            if _is_full_json_task(task):
                annotations += _parse_full_json_task(task_number, task)
            elif task.get("annotation_id", True):  # It is null where nobody annotated the task.
                annotation = _parse_json_min_record(task_number, task, lookup_role)
                if annotation.result_groups or task.keys() & {"annotation_id", "annotator"}:
                    groups = annotation.result_groups or _extract_task_level_results(
                        task, optional_keys, lookup_role
                    )
                    annotations.append(annotation._replace(result_groups=groups))
        except ValidationError as error:
            raise DataError(
                f"task {task_number} does not match the Label Studio schema "
                f"({format_validation_error(error)}). Export it again."
            ) from error

    def has_content(annotation: TaskAnnotation) -> bool:
        """Assume content in JSON-MIN outside a kit, where a choice looks like task data."""
        return bool(annotation.result_groups) or not (
            _is_full_json_task(document[annotation.task_number - 1])
            or ASSIGNEE_KEY in annotation.data
        )

    spans = (
        result.value.spans or _is_nothing_happens(result)
        for annotation in annotations
        for group in annotation.result_groups
        for result in group
    )
    if not any(spans) and any(map(has_content, annotations)):
        raise DataError("none of its annotations has a time span. Label on a timeline.")
    return annotations


def _is_nothing_happens(result: Result) -> bool:
    """Return whether `result` is the explicit choice that nothing happens in the video."""
    choices = (str(choice).casefold() for choice in result.value.choices + result.value.texts)
    return result.from_name == NOTHING_CONTROL or NOTHING_HAPPENS in choices


def iter_unsubmitted_tasks(
    document: list[dict[str, Any]], annotations: list[TaskAnnotation]
) -> Iterator[TaskAnnotation]:
    """Yield an empty annotation for each skipped or draft task that is not in `annotations`."""
    submitted_numbers = {annotation.task_number for annotation in annotations}
    for task_number, task in enumerate(document, 1):
        was_started = _is_full_json_task(task) and any(map(task.get, (*_ANNOTATION_KEYS, "drafts")))
        if was_started and task_number not in submitted_numbers:
            yield TaskAnnotation(task_number, task["data"], None, [])


def _is_full_json_task(task: dict[str, Any]) -> bool:
    return isinstance(task.get("data"), dict) or "annotations" in task


def _parse_full_json_task(task_number: int, document: dict[str, Any]) -> Iterator[TaskAnnotation]:
    """Yield the submitted annotations of one task, excluding drafts, predictions and skips."""
    task = _Task.model_validate(document)
    drafts = [draft for draft in task.drafts or () if isinstance(draft, _Draft)]
    for annotation in task.annotations:
        if not (annotation.was_cancelled or annotation.skipped):
            groups: dict[object, list[Result]] = {}
            for index, result in enumerate(annotation.result or ()):
                groups.setdefault(result.id or (index,), []).append(result)
            yield TaskAnnotation(
                task_number,
                task.data,
                _get_user(annotation.completed_by, annotation, task.data),
                list(groups.values()),
                annotation.score,
                any(draft.is_newer_edit(annotation) for draft in drafts),
                _get_user(annotation.edited_by, annotation, task.data),
            )


def _parse_json_min_record(
    task_number: int, record: dict[str, Any], lookup_role: _RoleLookup
) -> TaskAnnotation:
    results_by_control: dict[str, list[Result]] = {}
    standalone_groups: list[list[Result]] = []
    for name, entry in record.items():
        role, items = lookup_role(name), entry if isinstance(entry, list) else [entry]
        keys = {key for item in items if isinstance(item, dict) for key in item}
        if not entry or role == "ignore":
            continue
        check_tool_row_count(len(items))
        if role or keys & {"start", "ranges", "sequence"}:
            for result in (Result(from_name=name, value=_to_result_value(item)) for item in items):
                if result.value.sequence or name == NOTHING_CONTROL:
                    standalone_groups.append([result])
                else:
                    results_by_control.setdefault(name, []).append(result)
    groups = _group_results_by_region(list(results_by_control.values()))
    if groups is None:
        raise DataError(
            f"in task {task_number} it is ambiguous which text belongs to which region. "
            "Export it as JSON, not JSON-MIN."
        )
    annotation = _Annotation(id=record.get("annotation_id"), completed_by=record.get("annotator"))
    user = _get_user(annotation.completed_by, annotation, record)
    return TaskAnnotation(task_number, record, user, groups + standalone_groups)


def _extract_task_level_results(
    record: dict[str, Any], optional_keys: set[str], lookup_role: _RoleLookup
) -> list[list[Result]]:
    """Return the task-level answers in a JSON-MIN `record`, such as "video is broken".

    JSON-MIN mixes them with the task's data. Every task has the data's keys, so only
    `optional_keys` can be answers.
    """
    return [
        [Result(from_name=name, value=_to_result_value(entry))]
        for name, entry in record.items()
        if name in optional_keys
        and isinstance(entry, str)
        and entry
        and lookup_role(name) != "ignore"
    ]


def _to_result_value(item: Any) -> Any:
    """Wrap `item` as a result value: JSON-MIN stores a single text or nested choice unwrapped."""
    if isinstance(item, dict):
        return item
    return {"choices" if isinstance(item, list) else "text": [item]}


def _group_results_by_region(results_per_control: list[list[Result]]) -> list[list[Result]] | None:
    """Group JSON-MIN results, which have no ids, by region. Return None if that is ambiguous.

    Results with the same span belong to one region. A single text or choice has no span and is
    matched by position, which is safe only if every region has one.
    """
    timed_controls = [
        results for results in results_per_control if all(result.value.spans for result in results)
    ]
    untimed_controls = [
        results
        for results in results_per_control
        if not all(result.value.spans for result in results)
    ]
    groups: dict[object, list[Result]] = {}
    region_counts: dict[object, int] = {}
    for results in timed_controls:
        span_counts = Counter[object]()
        for result in results:
            span_counts[result.value.spans] += 1
            groups.setdefault((result.value.spans, span_counts[result.value.spans]), []).append(
                result
            )
        if any(
            region_counts.setdefault(spans, count) != count for spans, count in span_counts.items()
        ):
            return None
    for results in untimed_controls if timed_controls else ():
        if not len(results) == len(timed_controls[0]) == len(groups):
            return None
        for group, result in zip(groups.values(), results, strict=True):
            group.append(result)
    return list(groups.values()) or untimed_controls


def _get_user(
    author: int | str | _User | None, annotation: _Annotation, data: dict[str, Any]
) -> ToolUser | None:
    """Convert the `author` of `annotation` on the task with `data`. Return None if it is empty."""
    identifiers = (author.id, author.email) if isinstance(author, _User) else (author,)
    aliases = tuple(str(value) for value in identifiers if value not in (None, ""))
    annotation_id = annotation.id if isinstance(annotation.id, int) else None
    if not aliases:
        return None
    region_id = annotation.result[0].id if annotation.result else None
    key = f"{aliases[0]}/{annotation_id}/{region_id}" if annotation_id and region_id else None
    annotator = author.annotator if isinstance(author, _User) else None
    return ToolUser(aliases, str(data.get(ASSIGNEE_KEY) or ""), annotation_id, key, annotator)
