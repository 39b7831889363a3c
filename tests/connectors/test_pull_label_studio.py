"""Test `scenefold pull` against a mock of a Label Studio server whose database was reset."""

import json

import httpx2

from label_studio_server import build_range_result, serve_proxy
from pulls import read_tree, run_pull, write_tree


def test_server_without_annotations_deletes_nothing(campaign, monkeypatch):
    project = {"id": 1, "created_at": "2026-01-01"}
    annotation = {"id": 1, "completed_by": 1, "result": build_range_result(1, 10, "run")}
    task = {"id": 1, "data": {"video_id": "V1"}, "annotations": [annotation], "draft_exists": False}
    responses = {
        "/api/projects/": {"next": None, "results": [project]},
        "/api/tasks/": {"total": 1, "tasks": [task]},
        "/api/users/": [{"id": 1, "email": "ann@example.org"}],
    }
    write_tree(campaign.root, {"label-studio.json": json.dumps({"projects": {"ann": project}})})
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "token")
    with serve_proxy("", lambda r, _: httpx2.Response(200, json=responses[r.url.path])) as url:
        campaign.configure(sources=[{"label_studio": url}])
        assert "1 copied" in run_pull(campaign)
        expected_files = read_tree(campaign.root / "submissions")
        responses["/api/projects/"]["results"] = []
        result = campaign.run("pull", "--delete")
    assert read_tree(campaign.root / "submissions") == expected_files
    assert result.exit_code == 1
    assert "It is empty, but submissions/ has 1 file" in result.output
