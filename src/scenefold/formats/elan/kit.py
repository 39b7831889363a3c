"""Render the ELAN kit: one .eaf file per video, with empty tiers for each person."""

from scenefold.formats.elan.writer import format_file_url, format_tier_name, write_tiers
from scenefold.formats.kit import Kit, KitWriter, render_instructions

TIERS_PER_PERSON = 3


def _render_empty_eaf(kit: Kit) -> bytes:
    [video] = kit.videos
    tiers = [
        format_tier_name(person, n + 1)
        for person in kit.person_ids
        for n in range(TIERS_PER_PERSON)
    ]
    media = format_file_url(video.file) if video.file else video.path
    return write_tiers(video.id, {name: [] for name in tiers}, media)


ELAN_KIT_WRITER = KitWriter(
    ".eaf",
    _render_empty_eaf,
    lambda kit: {"elan.html": render_instructions(kit, "elan")},
    has_file_per_video=True,
)
