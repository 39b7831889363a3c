"""Build annotation tools' files without the code under test, and parse them with it."""

import json
from itertools import count
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.registry import read_sheets
from scenefold.formats.sheet import FIELDS


def parse_sheets(name, content, **settings):
    """Parse `content` (bytes, text or a JSON document) as file `name` with reading `settings`."""
    text = content if isinstance(content, bytes | str) else json.dumps(content)
    content = text if isinstance(text, bytes) else text.encode()
    return read_sheets(name, content, ReadingSettings(**settings))


def parse_rows(name, content, **settings):
    """Parse `content` into (video, start, end, subject, predicate, object) tuples."""
    return [
        (video, start and float(start), end and float(end), *triplet)
        for sheet in parse_sheets(name, content, **settings)
        for video, start, end, *triplet in zip(
            sheet.cells.get("video_id") or [sheet.name] * len(sheet.row_numbers),
            *(sheet.cells.get(field, ()) for field in FIELDS),
            strict=True,
        )
    ]


def parse_quarantine_reasons(name, content, **settings):
    """Parse `content` and return the quarantine reasons of all its sheets, by row number."""
    return {
        row_number: reason
        for sheet in parse_sheets(name, content, **settings)
        for row_number, reason in sheet.quarantine_reasons.items()
    }


def parse_file_warnings(name, content, **settings):
    """Parse `content` and return its file warnings, joined with spaces."""
    return " ".join(
        warning
        for sheet in parse_sheets(name, content, **settings)
        for warning in sheet.file_warnings
    )


def format_table(*rows, separator="\t"):
    """Join `rows` into delimited text, replacing each " | " with `separator`."""
    return "".join(row.replace(" | ", separator) + "\n" for row in rows)


def format_notation(start, end, predicate, object_name):
    """Format an action in the notation that the kit's instructions describe."""
    return "!" * (start == end) + predicate + (f": {object_name}" if object_name else "")


def build_eaf(slots, tiers, header="", units="milliseconds"):
    """Build an .eaf file from the times in `slots` and the annotations in `tiers`, by tier name.

    An annotation is (id, start slot, end slot, text), or (id, parent id, text[, previous id]).
    """

    def format_annotation(id, *parts):
        if isinstance(parts[0], int):
            tag, text = "ALIGNABLE_ANNOTATION", parts[2]
            links = f'TIME_SLOT_REF1="ts{parts[0]}" TIME_SLOT_REF2="ts{parts[1]}"'
        else:
            tag, text = "REF_ANNOTATION", parts[1]
            links = f'ANNOTATION_REF="{parts[0]}"'
            links += f' PREVIOUS_ANNOTATION="{parts[2]}"' if parts[2:] else ""
        value = f"<ANNOTATION_VALUE>{escape(text)}</ANNOTATION_VALUE>"
        return f'<ANNOTATION><{tag} ANNOTATION_ID="{id}" {links}>{value}</{tag}></ANNOTATION>'

    values = ["" if time is None else f'TIME_VALUE="{time}"' for time in slots]
    slots_xml = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="ts{index}" {value}/>' for index, value in enumerate(values)
    )
    tiers_xml = "".join(
        f"<TIER TIER_ID={quoteattr(name)}>"
        f"{''.join(format_annotation(*entry) for entry in entries)}</TIER>"
        for name, entries in tiers.items()
    )
    return (
        f'<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="{units}">{header}</HEADER>'
        f"<TIME_ORDER>{slots_xml}</TIME_ORDER>{tiers_xml}</ANNOTATION_DOCUMENT>"
    ).encode()


def fill_eaf(content, labels):
    """Add `labels` to the kit's .eaf file `content`, each on a separate tier."""
    document, slot_numbers = ElementTree.fromstring(content), count(1)
    tiers = {tier.get("TIER_ID"): tier for tier in document.iter("TIER")}
    for number, (start, end, subject, predicate, object_name) in enumerate(labels, 1):
        links = {"ANNOTATION_ID": f"a{number}"}
        for side, time in ((1, start), (2, end if end > start else start + 0.3)):
            links[f"TIME_SLOT_REF{side}"] = id = f"ts{next(slot_numbers)}"
            slot = {"TIME_SLOT_ID": id, "TIME_VALUE": str(round(time * 1000))}
            ElementTree.SubElement(document.find("TIME_ORDER"), "TIME_SLOT", slot)
        name = subject if number == 1 else f"{subject} #{number}"
        if name not in tiers:
            tiers[name] = ElementTree.SubElement(document, "TIER", tiers["d1"].attrib, TIER_ID=name)
        wrapper = ElementTree.SubElement(tiers[name], "ANNOTATION")
        aligned = ElementTree.SubElement(wrapper, "ALIGNABLE_ANNOTATION", links)
        text = format_notation(start, end, predicate, object_name)
        ElementTree.SubElement(aligned, "ANNOTATION_VALUE").text = text
    return ElementTree.tostring(document, "UTF-8", xml_declaration=True)


def build_result(id, control, **value):
    """Build a Label Studio result of `control` for the region `id`."""
    return {"id": id, "from_name": control, "to_name": "video", "value": value}


def build_task(data, *results, user=1):
    """Build a Label Studio task with `data`, and one annotation by `user` with `results`."""
    return {"data": data, "annotations": [{"completed_by": user, "result": list(results)}]}


def fill_task(data, config, labels, user=1):
    """Build a kit's task annotated with `labels`, using the controls of its labelling `config`."""
    view = ElementTree.fromstring(config)
    subject_control, action_control = (
        view.find(f".//{tag}").get("name") for tag in ("TimelineLabels", "TextArea")
    )
    frame_rate = data[view.find("Video").get("frameRate").removeprefix("$")]
    results = []
    for number, (start, end, subject, predicate, object_name) in enumerate(labels):
        first_frame = round(start * frame_rate) + 1
        ranges = [{"start": first_frame, "end": max(round(end * frame_rate), first_frame)}]
        text = [format_notation(start, end, predicate, object_name)]
        results.append(
            build_result(f"r{number}", subject_control, ranges=ranges, timelinelabels=[subject])
        )
        results.append(build_result(f"r{number}", action_control, ranges=ranges, text=text))
    if not labels:
        checkbox = view.find(".//Choices")
        choices = [checkbox.find("Choice").get("value")]
        results.append(build_result("n", checkbox.get("name"), choices=choices))
    return build_task(data, *results, user=user)


def convert_to_json_min(tasks):
    """Convert `tasks` to JSON-MIN: one record per annotation, with single texts as bare strings."""
    records = []
    for task in tasks:
        for annotation in task["annotations"]:
            controls = {}
            for result in annotation["result"]:
                texts = result["value"].get("text", ())
                value = texts[0] if len(texts) == 1 else result["value"]
                controls.setdefault(result["from_name"], []).append(value)
            for name, values in controls.items():
                if len(values) == 1 and isinstance(values[0], str):
                    controls[name] = values[0]
            user = {"annotator": annotation["completed_by"], "annotation_id": len(records) + 1}
            records.append(task["data"] | controls | user)
    return records
