"""The part of `scenefold kits` that gives each annotator a project on a Label Studio server."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import click

from scenefold.core.errors import ScenefoldError
from scenefold.core.progress import ProgressCallback
from scenefold.core.settings.kits import KitFormat
from scenefold.core.settings.reading import format_settings_section
from scenefold.core.settings.sources import SourceSettings
from scenefold.core.text import format_count
from scenefold.formats.kit import PLAYABLE_DIRECTORY, Kit
from scenefold.workspace import Workspace
from scenefold.workspace.kits.files import KITS_DIRECTORY

if TYPE_CHECKING:
    from scenefold.connectors.label_studio.projects import ProjectStatus


@dataclass
class ProjectUploader:
    """Uploads kits to the Label Studio `source` of `workspace`, and reports the result."""

    workspace: Workspace
    source: SourceSettings
    progress: ProgressCallback
    projects: dict[str, "ProjectStatus"] = field(default_factory=dict)

    @classmethod
    def create(
        cls, workspace: Workspace, kit_format: KitFormat | None, progress: ProgressCallback
    ) -> Self | None:
        """Return an uploader, or None if there is no such source or another format is chosen."""
        settings = workspace.settings
        if "format" in settings.kits.model_fields_set:
            kit_format = kit_format or settings.kits.format
        source = next((source for source in settings.sources if source.label_studio), None)
        is_chosen = kit_format in (None, "label-studio")
        return cls(workspace, source, progress) if source and is_chosen else None

    def pull_annotations(self) -> None:
        """Pull the source, so that a video that was just annotated is not reassigned.

        If there is no project yet, only check the URL and the token.
        """
        from scenefold.connectors.label_studio.api import list_accounts
        from scenefold.connectors.label_studio.client import LabelStudioClient
        from scenefold.connectors.label_studio.registry import load_registry
        from scenefold.connectors.pull import pull_sources

        if not load_registry(self.workspace).projects:
            with closing(LabelStudioClient(self.source.location)) as client:
                list_accounts(client)
            return
        [report] = pull_sources(self.workspace, only=[self.source], progress=self.progress).sources
        if report.has_failed:
            refusals = (f"{key}: {reason}" for key, reason in report.refused.items())
            raise ScenefoldError(report.error or "\n".join(refusals))

    def upload_kits(self, kits: Sequence[Kit], pending_ids: Mapping[str, set[str]]) -> None:
        """Create or update the projects. See `update_projects`."""
        from scenefold.connectors.label_studio.projects import update_projects

        self.projects = update_projects(
            self.workspace, self.source.location, kits, pending_ids, self.progress
        )

    def print_projects(self) -> None:
        """Print each annotator's project, changes and account, and what the lab must still do."""
        click.echo()
        for name, project in self.projects.items():
            removed = f", {project.removed_count:,} removed" if project.removed_count else ""
            click.echo(
                f"{name}: {project.url} ({format_count(project.added_count, 'task')} added"
                f"{removed}; account: {', '.join(project.emails) or 'none yet'})"
            )
        if names := [name for name, project in self.projects.items() if not project.emails]:
            example = {"annotators": {"someone@example.org": names[0]}}
            setting = format_settings_section("reading.tools", example)
            click.echo(
                "\nAnnotations are quarantined unless their account belongs to an annotator. It "
                "does if its first name, or its email before the @, is the annotator's name. "
                f"Otherwise add its email to scenefold.toml:\n{setting}"
            )
        if any(project.unserved_count for project in self.projects.values()):
            click.echo(
                "\nSome videos have no file, and will not play. Put them in the directory `folder` "
                "under [videos], or set `video_url` under [kits], and run this command again."
            )
        copy_directories = (self.workspace.root / KITS_DIRECTORY).glob(f"*/{PLAYABLE_DIRECTORY}")
        if (video_url := self.workspace.settings.kits.video_url) and any(copy_directories):
            click.echo(
                "\nSome videos were converted so that browsers can play them. Upload each "
                f"{KITS_DIRECTORY}/*/{PLAYABLE_DIRECTORY} directory into {video_url}."
            )
