"""A reference model of the four publishing rules. It imports nothing from the product.

Rows never overlap, so each published row is one label.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

MAX_LOST_PERCENT = 20


class Row(NamedTuple):
    video_id: str
    annotator: str
    start: float
    end: float
    subject: str
    predicate: str
    object: str


class Decision(NamedTuple):
    id: str
    kind: str
    rows: frozenset = frozenset()
    value: object = None
    """The new end time or object, the redacted text, or the id that is undone."""

    @property
    def video_id(self):
        return min(self.rows).video_id


@dataclass
class ReferenceWorkspace:
    rows: set = field(default_factory=set)
    log: list = field(default_factory=list)
    backup: set = field(default_factory=set)
    released_labels: dict = field(default_factory=dict)
    """Maps each row of the latest release to its label."""
    released_log: set = field(default_factory=set)

    def get_active_decisions(self):
        undone_ids = {decision.value for decision in self.log if decision.kind == "undo"}
        return [d for d in self.log if d.kind != "undo" and d.id not in undone_ids]

    def get_annotation(self, row):
        """Return the rows of the annotator and video of `row`."""
        return frozenset(other for other in self.rows if other[:2] == row[:2])

    def is_stale(self, decision):
        if decision.kind == "swap":
            return decision.rows != self.get_annotation(min(decision.rows))
        return not decision.rows <= self.rows

    def compute_labels(self):
        """Map each publishable row to its label. Rule 2: no label contains redacted text."""
        labels, decisions = {row: row for row in self.rows}, self.get_active_decisions()
        for decision in (decision for decision in decisions if not self.is_stale(decision)):
            for row in decision.rows & labels.keys():
                label = labels.pop(row)
                if decision.kind == "retime":
                    labels[row] = label._replace(end=decision.value)
                elif decision.kind == "reword":
                    labels[row] = row._replace(end=label.end, object=decision.value)
                elif decision.kind == "swap":
                    labels[row] = label._replace(subject={"d1": "d2", "d2": "d1"}[label.subject])
                elif decision.kind == "confirm":
                    labels[row] = label
        texts = [decision.value.lower() for decision in decisions if decision.kind == "redact"]
        return {
            row: label
            for row, label in labels.items()
            if not any(text in f"{label.predicate} {label.object}".lower() for text in texts)
        }

    def find_lost_rows(self):
        """Rule 4: return the released rows that are gone, unless a reviewer rejected them."""
        rejections = [d.rows for d in self.get_active_decisions() if d.kind == "reject"]
        return self.released_labels.keys() - self.rows.union(*rejections)

    def find_stale_corrections(self):
        decisions = self.get_active_decisions()
        return [d for d in decisions if d.kind != "confirm" and self.is_stale(d)]

    def find_blocking_corrections(self):
        """Rule 1: return the stale corrections, but those whose rows alone were deleted."""
        corrections = self.find_stale_corrections()
        changed_rows = self.compute_labels().keys() - self.released_labels.keys()
        changed_rows |= self.find_lost_rows().difference(*(d.rows for d in corrections))
        remaining_starts = {row[:3] + row[4:] for row in self.rows}
        return [
            correction
            for correction in corrections
            if any(row[:3] + row[4:] in remaining_starts for row in correction.rows)
            or any(row.video_id == correction.video_id for row in changed_rows)
            or not (
                correction in self.released_log or correction.rows & self.released_labels.keys()
            )
        ]

    def find_violations(self):
        """Return the causes for which a build must be refused."""
        lost_percent = 100 * len(self.find_lost_rows()) / max(len(self.released_labels), 1)
        conditions = {
            "stale correction": self.find_blocking_corrections(),
            "lost decisions": (self.backup | self.released_log) - set(self.log),
            "lost rows": lost_percent > MAX_LOST_PERCENT,
            "no labels": not self.compute_labels(),
        }
        return {cause for cause, is_violated in conditions.items() if is_violated}
