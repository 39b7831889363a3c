"""Record decisions through the review server's API, as the review page does."""

from fastapi.testclient import TestClient

from scenefold.review.server import create_app
from scenefold.workspace import Workspace

ORIGIN = "http://127.0.0.1:8765"
TOKEN = "test-token"
LABEL_FIELDS = ("start_time", "end_time", "subject", "predicate", "object")


class ReviewClient:
    """An in-process client of the review API of `campaign`, acting as the reviewer `name`."""

    def __init__(self, campaign, name="Mika"):
        app = create_app(Workspace.open(campaign.root), name, TOKEN)
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self.client, self.name = TestClient(app, ORIGIN, headers=headers), name

    def get_queue(self, **query):
        """Return the parsed response of `/api/queue` with the parameters `query`."""
        return self.client.get("/api/queue", params=query).json()

    def get_queue_kinds(self):
        """Return the kind of each queue item, in queue order."""
        return [item["kind"] for item in self.get_queue()["items"]]

    def get_video(self, video_id="V1", **query):
        """Return the parsed response of `/api/video`. None selects the rows without a video."""
        return self.client.get("/api/video", params={"id": video_id or "", **query}).json()

    def get_labels(self, video_id="V1"):
        """Return the labels of `video_id` as tuples of LABEL_FIELDS."""
        labels = self.get_video(video_id)["labels"]
        return [tuple(label[field] for field in LABEL_FIELDS) for label in labels]

    def post_decision(self, kind, video_id="V1", where=None, view=None, **fields):
        """Post a decision of `kind` with `fields`, and return the HTTP response.

        `where` selects the video's rows by their values, as in {"predicate": "run"}. `view` is an
        earlier result of `get_video` to base the decision on; by default the video is fetched now.
        """
        view = view or self.get_video(video_id)
        if where is not None:
            fields["rows"] = [
                row["row_key"] for row in view["rows"] if where.items() <= row.items()
            ]
        body = {scope: fields.pop(scope, None) for scope in ("annotator_scope", "sheet_scope")}
        body["by"] = fields.pop("by", self.name)
        body["last_seen_decision_time"] = view["latest_decision_time"]
        body["decisions"] = [{"kind": kind, "video_id": video_id, **fields}]
        return self.client.post("/api/decisions", json=body)

    def record_decision(self, *arguments, **fields):
        """Call `post_decision`, assert that it succeeds, and return the decision's id."""
        response = self.post_decision(*arguments, **fields)
        assert response.status_code == 200, response.text
        return response.json()["id"]

    def get_stale_decision(self, decision_id, video_id):
        """Return the comparison of the stale decision `decision_id` with its video's rows."""
        return self.get_video(video_id, stale_id=decision_id)["stale_decision"]

    def post_reapplication(self, decision_id, *replacements):
        """Reapply a correction to `replacements`, each a row key and a span or None."""
        body = {
            "by": self.name,
            "decision_id": decision_id,
            "replacements": [{"row_key": key, "span": span} for key, span in replacements],
            "last_seen_decision_time": self.get_queue()["latest_decision_time"],
        }
        return self.client.post("/api/reapply", json=body)


def convert_to_queue_row(item):
    """Return the API's queue `item` as the row of the `queue` table that it represents."""
    columns = {name: value for name, value in item.items() if name != "location"}
    return columns | {name: " ".join(item[name]) or None for name in ("people", "becomes")}


def make_triplet(subject, predicate, object_name=None):
    """Return the `triplet` field of a decision."""
    return {"subject": subject, "predicate": predicate, "object": object_name}


def build_without_quarantine_limit(campaign):
    """Build `campaign` with the quarantine gate disabled, assert success, and return the output."""
    campaign.configure(gate={"max_quarantined_percent": 100})
    result = campaign.run("build")
    assert result.exit_code == 0, result.output
    return result.output
