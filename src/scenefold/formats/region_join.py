"""Join subject and object annotations to the action annotation that has the same span."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from scenefold.core.settings.reading import Role, ToolSettings
from scenefold.formats.regions import Region, format_truncated_list, get_role, is_person_name

_ARGUMENT_ROLES: set[Role] = {"subject", "object"}
_NO_ACTION_MESSAGE = "No action has the same start and end as this {}. Give both the same span."
_NO_SUBJECT_MESSAGE = (
    "No subject has the same start and end as this action. Give both the same span."
)


def join_regions_by_span(regions: Sequence[Region], settings: ToolSettings) -> Sequence[Region]:
    """Join each subject or object region of one video to the action region with the same span.

    Regions that cannot be joined unambiguously get a `quarantine_reason`.
    """
    if not any(map(_is_argument_region, regions)):
        return regions
    regions_by_span = defaultdict(list)
    for region in regions:
        regions_by_span[region.start, region.end].append(region)
    joined = [
        region
        for group in regions_by_span.values()
        for region in join_same_span_regions(group, settings)
    ]
    if any(_is_argument_region(region) and "subject" in _get_roles(region) for region in joined):
        # An unjoined subject may belong to an action that would otherwise get `reading.subject`.
        joined = [
            region._replace(quarantine_reason=_NO_SUBJECT_MESSAGE)
            if _is_action_without_subject(region, settings)
            else region
            for region in joined
        ]
    return sorted(joined, key=attrgetter("number"))


def join_same_span_regions(regions: Sequence[Region], settings: ToolSettings) -> Sequence[Region]:
    """Join the subjects and objects among `regions`, which share one span, to their action.

    If no action or several actions could take them, the affected regions are quarantined.
    """
    if not (arguments := list(filter(_is_argument_region, regions))):
        return regions
    other_regions = [region for region in regions if not _is_argument_region(region)]
    argument_texts = [text for argument in arguments for text in argument.texts]
    argument_roles = {role for argument in arguments for role in _get_roles(argument)}
    candidates = [
        region
        for region in other_regions
        if "predicate" in _get_roles(region) and argument_roles.isdisjoint(_get_roles(region))
    ]
    actions = [region for region in candidates if get_role(region.source, settings)] or candidates
    if not actions:
        orphan = arguments[0]._replace(
            source="",
            texts=argument_texts,
            quarantine_reason=_NO_ACTION_MESSAGE.format(max(argument_roles)),
        )
        return [orphan, *other_regions]
    if len(actions) > 1:
        reason = (
            f"Its {max(argument_roles)} could belong to any of "
            f"{format_truncated_list(region.source for region in actions)}, which share this "
            "span. Give each action a distinct span."
        )
        return [
            region._replace(quarantine_reason=reason)
            if "predicate" in _get_roles(region)
            else region
            for region in other_regions
        ]
    [action] = actions
    return [
        region._replace(texts=region.texts + argument_texts) if region is action else region
        for region in other_regions
    ]


def _get_roles(region: Region) -> set[Role]:
    """Return the roles for which `region` has non-blank text, excluding "ignore".

    The tier of a "label" is a predicate, whatever the text.
    """
    return {
        "predicate" if role == "label" else role
        for role, text in region.texts
        if role == "label" or (role != "ignore" and text.strip())
    }


def _is_argument_region(region: Region) -> bool:
    """Return whether `region` has only a subject or an object, and so belongs to another region.

    In a kit, a region with a subject but no action is incomplete, and is not joined.
    """
    if region.is_from_kit or (len(region.texts) == 1 and region.texts[0][0] == "predicate"):
        return False
    return bool(roles := _get_roles(region)) and roles <= _ARGUMENT_ROLES


def _is_action_without_subject(region: Region, settings: ToolSettings) -> bool:
    is_action = "predicate" in (roles := _get_roles(region)) and not region.quarantine_reason
    return is_action and "subject" not in roles and not is_person_name(region.source, settings)
