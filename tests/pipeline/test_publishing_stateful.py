"""Check the four publishing rules against a reference model, with the default gate.

Set SCENEFOLD_EXAMPLES=200 to try more sequences than the default run has time for.
"""

import os
import shutil
import tempfile
from itertools import count, groupby
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import scenefold
from campaigns import Campaign
from decision_log import append_decision, read_release_text
from reference_publisher import Decision, ReferenceWorkspace, Row

VIDEO_IDS = ("V1", "V2")
OBJECTS = ("cup", "Yamada", "MR YAMADA's cup", "phone")
CAUSE_BY_RULE = {
    "correction-stale": "stale correction",
    "decisions-lost": "lost decisions",
    "decisions-lost-since-release": "lost decisions",
    "gate-lost-rows": "lost rows",
    "gate-no-labels": "no labels",
}
INDICES = st.integers(0, 15)
"""Selects an element of a sorted collection, modulo its size."""
KINDS = st.sampled_from(["reject", "retime", "reword", "swap", "confirm"])


def select_element(elements, index):
    return sorted(elements)[index % len(elements)]


def format_row_key(row):
    return f"{row.annotator}:{','.join(map(str, row[2:]))}"


class PublishingMachine(RuleBasedStateMachine):
    """Applies each action to a workspace and to the model, and compares their builds."""

    def __init__(self):
        super().__init__()
        root = Path(tempfile.mkdtemp())
        self.campaign = Campaign.create(root, dict.fromkeys(VIDEO_IDS, 1000))
        self.model, self.numbers = ReferenceWorkspace(), count(1)
        self.has_requested_approval = False

    def create_row(self, video_id, annotator, object_name):
        number = next(self.numbers)
        return Row(video_id, annotator, 10 * number, 10 * number + 2, "d1", "see", object_name)

    def write_submissions(self):
        shutil.rmtree(self.campaign.root / "submissions")
        (self.campaign.root / "submissions").mkdir()
        for (video_id, annotator), rows in groupby(sorted(self.model.rows), lambda row: row[:2]):
            self.campaign.submit(f"{annotator}/{video_id}.csv", *(row[2:] for row in rows))

    def record(self, kind, rows=(), value=None, **fields):
        video_id = min(rows).video_id if rows else None
        keys = map(format_row_key, sorted(rows))
        decision_id = append_decision(self.campaign, kind, video_id, *keys, **fields)
        self.model.log.append(Decision(decision_id, kind, frozenset(rows), value))

    def record_row_decision(self, kind, row):
        if kind == "retime":
            self.record(kind, [row], row.start + 5, spans=[[row.start, row.start + 5]])
        elif kind == "reword":
            triplet = {"subject": row.subject, "predicate": row.predicate, "object": "person"}
            self.record(kind, [row], "person", triplet=triplet)
        elif kind == "swap":
            self.record(kind, self.model.get_annotation(row), people=["d1", "d2"])
        else:
            self.record(kind, [row])

    @initialize(kinds=st.lists(KINDS, min_size=1, max_size=3), index=INDICES)
    def publish_and_review(self, kinds, index):
        self.model.rows = {
            self.create_row(video_id, annotator, object_name)
            for video_id in VIDEO_IDS
            for annotator in ("ann", "bob")
            for object_name in OBJECTS[:3]
        }
        self.build()
        for offset, kind in enumerate(kinds):
            self.decide(kind, index + 5 * offset)

    @precondition(lambda self: self.model.rows)
    @rule(kind=KINDS, index=INDICES)
    def decide(self, kind, index):
        self.record_row_decision(kind, select_element(self.model.rows, index))

    @rule(text=st.sampled_from(["yamada", "PHON"]))
    def redact(self, text):
        self.record("redact", value=text, text=text)

    @precondition(lambda self: self.model.get_active_decisions())
    @rule(index=INDICES)
    def undo(self, index):
        decisions = self.model.find_stale_corrections() or self.model.get_active_decisions()
        decision_id = decisions[index % len(decisions)].id
        self.record("undo", value=decision_id, undoes=decision_id)

    @precondition(lambda self: self.model.rows)
    @rule(
        edit=st.sampled_from(["delete", "object", "end", "add", "replace all", "rename"]),
        index=INDICES,
        object_name=st.sampled_from(OBJECTS),
        is_decided=st.booleans(),
    )
    def edit_and_build(self, edit, index, object_name, is_decided):
        rows = self.model.rows
        decided_rows = rows & {row for decision in self.model.log for row in decision.rows}
        row = select_element(decided_rows if is_decided and decided_rows else rows, index)
        annotation = self.model.get_annotation(row)
        new_rows = [self.create_row(*row[:2], object_name) for _ in annotation]
        new_name = f"user{next(self.numbers)}"
        removed, added = {
            "delete": ([row], []),
            "object": ([row], [row._replace(object=object_name)]),
            "end": ([row], [row._replace(end=row.start + 3)]),
            "add": ([], new_rows[:1]),
            "replace all": (annotation, new_rows),
            "rename": (annotation, [old._replace(annotator=new_name) for old in annotation]),
        }[edit]
        self.model.rows, previous_rows = rows.difference(removed).union(added), rows
        self.build()
        if "lost rows" in self.model.find_violations():  # Or else every later build is refused.
            self.model.rows = previous_rows

    @precondition(lambda self: self.model.rows and self.model.released_log)
    @rule(is_backup_lost=st.booleans(), index=INDICES)
    def lose_decisions_and_build(self, is_backup_lost, index):
        """Lose the log, record as many other decisions, build, and restore the log."""
        root, model = self.campaign.root, self.model
        lost_log, lost_lines = model.log, (root / "decisions/mika.jsonl").read_bytes()
        shutil.rmtree(root / "decisions")
        model.log = []
        if is_backup_lost:
            shutil.rmtree(root / "kept")
            model.backup = set()
        for offset in range(len(lost_log)):
            self.decide("confirm", index + offset)
        self.build()
        with (root / "decisions/mika.jsonl").open("ab") as log_file:
            log_file.write(lost_lines)
        model.log = lost_log + model.log

    @precondition(lambda self: self.model.rows and not self.model.find_violations())
    @rule(kind=KINDS, index=INDICES)
    def decide_during_build(self, kind, index):
        """Rule 3: a decision that is saved while a build is reading is in its release."""
        self.decide("confirm", index)  # So that the build has work to do.
        pending_kinds = [kind]

        def decide_once(description, *_):
            if description.startswith("Merging") and pending_kinds:
                self.decide(pending_kinds.pop(), index + 1)

        self.build(decide_once)
        assert not pending_kinds

    @precondition(lambda self: self.model.rows and not self.model.find_violations())
    @rule(kind=KINDS, index=INDICES, is_undone=st.booleans())
    def decide_before_approval(self, kind, index, is_undone):
        """Rule 3: an approval publishes the requested tables or nothing."""
        self.model.rows.add(self.create_row("V1", "ann", "door"))
        if self.model.find_violations():
            return
        self.write_submissions()
        request_id = scenefold.build(self.campaign.root, ask=True).request
        self.has_requested_approval = True
        versions, requested_labels = self.campaign.list_versions(), self.model.compute_labels()
        self.decide(kind, index)
        decision_id = self.model.log[-1].id
        if not is_undone and self.model.compute_labels() != requested_labels:
            assert self.campaign.run("approve", "--yes", "--request", request_id).exit_code in (
                1,
                4,
            )
            assert self.campaign.list_versions() == versions
        self.record("undo", value=decision_id, undoes=decision_id)
        assert scenefold.build(self.campaign.root).outcome in ("awaiting", "published")
        self.campaign.run("approve", "--yes", "--request", request_id)
        assert len(self.campaign.list_versions()) == len(versions) + 1
        self.model.backup = self.model.backup | set(self.model.log)
        self.model.released_labels, self.model.released_log = requested_labels, set(self.model.log)
        self.check_release()

    @rule()
    def delete_build_directory_and_build(self):
        shutil.rmtree(self.campaign.root / "build")
        self.build()

    def build(self, progress=lambda *_: None):
        self.write_submissions()
        model, versions = self.model, self.campaign.list_versions()
        summary = scenefold.build(self.campaign.root, progress=progress)
        if summary.outcome == "awaiting":  # An earlier request for other data is still unanswered.
            assert self.has_requested_approval
            assert self.campaign.list_versions() == versions
            request_id = scenefold.build(self.campaign.root).request  # With any newer decision.
            self.campaign.run("approve", "--yes", "--request", request_id)
            summary.outcome = "published"
        model.backup = model.backup | set(model.log)
        causes = {CAUSE_BY_RULE.get(rule) for rule in self.campaign.get_failed_rules()} - {None}
        if "lost decisions" in model.find_violations():  # The rows that they changed may be too.
            assert "lost decisions" in causes
        else:
            assert causes == model.find_violations()
        assert (summary.outcome == "refused") == bool(causes)
        assert (summary.outcome == "published") == (self.campaign.list_versions() != versions)
        if summary.outcome == "published":
            model.released_labels, model.released_log = model.compute_labels(), set(model.log)
        if not causes:
            self.check_release()

    def check_release(self):
        columns = ("video_id", "start_time", "end_time", "subject", "predicate", "object")
        labels = [(label.video_id, *label[2:]) for label in self.model.compute_labels().values()]
        assert sorted(self.campaign.read_release_table("labels", *columns)) == sorted(labels)
        for decision in self.model.get_active_decisions():
            if decision.kind == "redact":
                assert decision.value.lower() not in read_release_text(self.campaign)

    def teardown(self):
        shutil.rmtree(self.campaign.root)


PublishingMachine.TestCase.settings = settings(
    max_examples=int(os.environ.get("SCENEFOLD_EXAMPLES", 3)), stateful_step_count=10
)
TestPublishingRules = PublishingMachine.TestCase


def test_build_without_changes_includes_decision_saved_while_it_runs():
    machine = PublishingMachine()
    machine.publish_and_review(["confirm"], index=0)
    machine.build()
    machine.decide_during_build("reject", index=0)  # Confirming the row again changes no table.
    machine.teardown()
