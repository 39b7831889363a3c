"""Define the technical terms of the dashboard. The macro `render_term` refers to them by name."""

TERM_DEFINITIONS = {
    "agreement": "How closely annotators' independent labels match, measured by F1.",
    "aspect": "A predicate about the start, continuation or end of an action: “stop running”.",
    "boundary spread": "The standard deviation of an annotator's start and end times.",
    "completeness": (
        "The estimated share of one more annotator's rows that would overlap an existing label "
        "with the same triplet. A low value means that many actions are still unlabelled."
    ),
    "consensus": (
        "A label has consensus if a reviewer confirmed or corrected it, if its video has one "
        "annotator, or if at least two annotators and at least half of them gave it."
    ),
    "diagnosis": "A systematic error in one annotator's work, such as times that are always late.",
    "F1": (
        "The share of two annotators' labels that the other one matched, with the same triplet "
        "at nearly the same time. It ranges from 0 (none) to 1 (all)."
    ),
    "fact": "A triplet that holds in a scene. A label gives one fact for each scene that it spans.",
    "finding": "One violation of a rule: an error, a warning, or a record of a repair.",
    "gate": (
        "The last check of a build. It refuses to publish if there is a blocking error, such as "
        "too many quarantined rows."
    ),
    "intention": "A predicate about an attempt or intention to act: “try to eat”.",
    "IoU": (
        "Intersection over union: the overlap of two time spans divided by the time that they "
        "cover together. 0–4 s and 1–4 s have an IoU of 0.75."
    ),
    "Krippendorff's α": (
        "Agreement on which triplets hold at each moment, corrected for chance: 1 is perfect, "
        "and 0 is chance. Long labels weigh more than in F1."
    ),
    "label": "An action in the dataset. Overlapping rows with the same triplet become one label.",
    "partial video": "A video of which the annotator labelled only a part.",
    "pending": "Assigned to an annotator, who has not yet submitted a usable file for it.",
    "predicate": "The action of a triplet, such as “hold”.",
    "quarantined": "Left out of releases because of an error, until the row is corrected.",
    "recall": "The share of a video's actions that an annotator labels.",
    "rejected": (
        "Left out on purpose: by a reviewer, as a duplicate submission, or as “nothing happens”."
    ),
    "release": "A published, numbered version of the dataset. It never changes.",
    "reviewed": "The share of labels that a reviewer has confirmed or corrected.",
    "scene": "A time span of a video in which no action starts or ends.",
    "shift": "A decision that adds a number of seconds to one annotator's times.",
    "stale": "Not applied, because the rows or terms that the decision refers to have changed.",
    "time offset": "The seconds by which an annotator's times are later than is typical.",
    "triplet": (
        "⟨subject, predicate, object⟩: who acts, the action, and what it is done to. "
        "d1, d2, … are a video's people, and φ means no object."
    ),
    "unsupported": "The share of an annotator's labels that other annotators would not give.",
    "utterance": "A predicate about speaking: “talk to”.",
}

TERM_IDS = {name: f"term-{index}" for index, name in enumerate(TERM_DEFINITIONS)}
"""The id of the HTML element that contains each definition."""
