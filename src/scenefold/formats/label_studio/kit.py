"""Render the Label Studio kit: the tasks to import, and their labelling config."""

import json
from itertools import cycle
from urllib.parse import quote
from xml.etree.ElementTree import Comment, Element, SubElement, indent, tostring

from scenefold.formats.kit import (
    KIT_MARKER,
    PLAYABLE_DIRECTORY,
    Kit,
    KitVideo,
    KitWriter,
    render_instructions,
    render_instructions_body,
)
from scenefold.formats.label_studio.reader import ACTION_CONTROL, SUBJECT_CONTROL
from scenefold.formats.label_studio.tasks import ASSIGNEE_KEY, NOTHING_CONTROL

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_TOOLBAR_STYLE = "display: flex; flex-wrap: wrap; align-items: center; column-gap: 2em"
_INSTRUCTIONS_STYLE = (  # Label Studio's style sheet removes list markers and margins.
    "<style>.scenefold :is(ul, ol) { list-style: revert; padding: revert } "
    ".scenefold :is(h2, h3, p, li) { margin: .5em 0 } .scenefold .words { columns: 10rem }</style>"
)


def get_video_url(kit: Kit, video: KitVideo) -> str:
    """Return the URL at which Label Studio finds `video`, or its playable copy."""
    copy_name = kit.playable_names.get(video.id)
    path = f"{PLAYABLE_DIRECTORY}/{copy_name}" if copy_name else video.path
    if kit.settings.video_url:
        return f"{kit.settings.video_url.rstrip('/')}/{quote(path)}"
    local_path = path if copy_name else f"{kit.video_directory_name}/{path}"
    return f"/data/local-files/?d={quote(local_path)}"


def build_task_data(kit: Kit, video: KitVideo, url: str | None = None) -> dict[str, object]:
    """Return the data of the task for `video`. `url` overrides the video's default URL."""
    return {
        "video_id": video.id,
        "video": url or get_video_url(kit, video),
        "fps": kit.settings.fps,
        ASSIGNEE_KEY: kit.annotator,
    }


def render_project_fields(kit: Kit) -> dict[str, str]:
    """Return the template and instructions of a project, by their names in Label Studio's API."""
    body = render_instructions_body(kit, kit.messages.get_steps("label-studio-project"))
    return {
        "label_config": _render_config(kit).decode().strip(),
        "expert_instruction": f'<div class="scenefold">{body}</div>{_INSTRUCTIONS_STYLE}',
    }


def _render_tasks(kit: Kit) -> bytes:
    tasks = ({"data": build_task_data(kit, video)} for video in kit.videos)
    lines = ",\n".join(json.dumps(task, ensure_ascii=False) for task in tasks)
    return f"[\n{lines}\n]\n".encode()


def _render_config(kit: Kit) -> bytes:
    """Render the labelling config. Each range requires one text, so even JSON-MIN can pair them."""
    view = Element("View")
    view.append(Comment(KIT_MARKER))
    # No control is below the timeline, where a laptop's screen would hide it.
    toolbar = SubElement(view, "View", style=_TOOLBAR_STYLE)
    SubElement(toolbar, "Header", value="$video_id", style="margin: 0")
    subject_control = SubElement(toolbar, "TimelineLabels", name=SUBJECT_CONTROL, toName="video")
    for person, colour in zip(kit.person_ids, cycle(_COLOURS)):
        SubElement(subject_control, "Label", value=person, background=colour)
    checkbox = SubElement(toolbar, "Choices", name=NOTHING_CONTROL, toName="video")
    SubElement(checkbox, "Choice", value=kit.messages.strings["nothing_happens"])
    heights = {"height": "340", "timelineHeight": "160"}
    SubElement(view, "Video", heights, name="video", value="$video", frameRate="$fps")
    SubElement(
        view,
        "TextArea",
        name=ACTION_CONTROL,
        toName="video",
        perRegion="true",
        displayMode="region-list",
        required="true",
        requiredMessage=kit.messages.strings["action_required"],
        editable="true",
        maxSubmissions="1",
        placeholder=kit.messages.strings["placeholder"],
    )
    indent(view)
    return f"{tostring(view, 'unicode')}\n".encode()


LABEL_STUDIO_KIT_WRITER = KitWriter(
    ".json",
    _render_tasks,
    lambda kit: {
        "label-studio.xml": _render_config(kit),
        "label-studio.html": render_instructions(kit, "label-studio"),
    },
    plays_in_browser=True,
)
