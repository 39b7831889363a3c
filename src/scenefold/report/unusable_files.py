"""Find each annotator's files that arrived but cannot be used, and the videos that never came."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import pyarrow as pa

from scenefold.core.database import Database
from scenefold.report.models import RuleMetrics
from scenefold.report.size_budget import build_truncation_sql
from scenefold.stages.ingest.catalog_matching import SHEET_NAME_AFFIXES, find_catalog_matches

MAX_LISTED_FILES = 50
MAX_LISTED_VIDEOS = 50

_UNUSABLE_FILE_SCHEMA = pa.schema(
    dict.fromkeys(["annotator", "file", "reason", "video_id", "problem"], pa.string())
)
_REASONS_BY_RULE = {
    "copied-work": "copied",
    "exported-twice": "exported_twice",
    **dict.fromkeys(
        ["video-missing", "video-ambiguous", "video-unknown", "video-not-selected"], "unknown_video"
    ),
}


def define_file_errors(database: Database, rules: Sequence[RuleMetrics]) -> None:
    """Create the table `file_errors`: per annotator, the file and video fields of their metrics.

    `database` must contain the tables of `build/`, and `lost_rows`.
    """
    database.register_table("unusable", _fetch_unusable_files(database, rules))
    file_errors = database.fetch_table(
        f"""FROM (
            SELECT annotator, count(*) AS unusable_file_count,
                min(struct_pack(file, reason, problem, video_ids, video_count), {MAX_LISTED_FILES})
                    AS unusable_files
            FROM (SELECT annotator, file, reason, {build_truncation_sql("min(problem)")} AS problem,
                    list_sort(list_distinct(list(video_id)))[:{MAX_LISTED_VIDEOS}] AS video_ids,
                    count(DISTINCT video_id) AS video_count
                FROM unusable GROUP BY annotator, file, reason)
            GROUP BY annotator
        ) FULL JOIN (
            SELECT annotator, count(*) AS missing_video_count,
                min(video_id, {MAX_LISTED_VIDEOS}) AS missing_videos
            FROM assignments ANTI JOIN unusable USING (annotator, video_id)
            WHERE NOT handed_in GROUP BY annotator
        ) USING (annotator)"""
    )
    database.register_table("file_errors", file_errors)


def _fetch_unusable_files(database: Database, rules: Sequence[RuleMetrics]) -> pa.Table:
    """Return a table of `_UNUSABLE_FILE_SCHEMA`. A null `video_id` stands for any video."""
    rule_ids = [rule.rule for rule in rules if rule.findings and rule.rule in _REASONS_BY_RULE]
    rowless_files = database.fetch_table(
        """SELECT annotator, file, problem, if(problem IS NULL, 'no_rows', 'unreadable') AS reason
        FROM files WHERE rows = 0"""
    )
    if not rule_ids and not len(rowless_files):
        return _UNUSABLE_FILE_SCHEMA.empty_table()
    database.register_table("rowless_files", _add_video_ids(database, rowless_files))
    reasons_by_rule = {"rule": rule_ids, "reason": list(map(_REASONS_BY_RULE.get, rule_ids))}
    database.register_table(
        "reasons_by_rule",
        pa.table(reasons_by_rule, pa.schema(dict.fromkeys(reasons_by_rule, pa.string()))),
    )
    return database.fetch_table(
        """WITH files_with_findings AS (
            SELECT DISTINCT annotator, file, reason,
                if(reason = 'unknown_video', NULL, video_id) AS video_id,
                if(reason = 'copied', value, NULL) AS other_file
            FROM findings JOIN reasons_by_rule USING (rule)
            WHERE severity <> 'info' OR reason <> 'unknown_video'
        ), expected AS (
            SELECT *, annotator IN (SELECT annotator FROM files WHERE annotator IS NOT NULL)
                AS has_directory
            FROM (SELECT annotator, video_id FROM assignments WHERE NOT handed_in
                UNION SELECT annotator, video_id FROM lost_rows WHERE annotator IS NOT NULL)
        ), unowned_files AS (  -- A directory that is no annotator's may be shared by several.
            FROM rowless_files ANTI JOIN assignments USING (annotator)
            ANTI JOIN expected USING (annotator) ANTI JOIN annotator_quality USING (annotator)
            WHERE reason = 'unreadable'
        )
        SELECT annotator, file, reason, video_id FROM files_with_findings
        -- Either annotator may have made the copy.
        UNION ALL BY NAME SELECT files.annotator, files.file, reason, video_id
        FROM files_with_findings JOIN files ON files.file = other_file
        UNION ALL BY NAME FROM rowless_files WHERE annotator IS NOT NULL
        UNION ALL BY NAME SELECT DISTINCT expected.annotator, file, problem, f.video_id,
            'unreadable_elsewhere' AS reason
        FROM expected, unowned_files f
        WHERE CASE WHEN f.annotator IS NULL  -- A misplaced kit file, such as ann-1.xlsx.
            THEN regexp_extract(file, '^submissions/(.+?)-[0-9]+[^-]*$', 1) = expected.annotator
            ELSE NOT has_directory AND coalesce(f.video_id = expected.video_id, true) END"""
    )


def _add_video_ids(database: Database, files: pa.Table) -> pa.Table:
    """Add `video_id` to `files`: the only selected video that a file's name matches, or null."""
    stems = [PurePosixPath(file).stem for file in files["file"].to_pylist()]
    selected_ids = database.fetch_table("SELECT video_id FROM selection")["video_id"]
    matches = find_catalog_matches(stems, selected_ids, SHEET_NAME_AFFIXES)
    video_ids = [ids[0] if len(ids := matches.get(stem, [])) == 1 else None for stem in stems]
    return files.append_column("video_id", pa.array(video_ids, pa.string()))
