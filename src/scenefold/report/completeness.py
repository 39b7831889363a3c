"""Query the completeness tables for the extracts that the dashboard and the status show."""

from scenefold.core.database import Database
from scenefold.report.models import CompletenessMetrics
from scenefold.report.size_budget import build_truncation_sql

MAX_ENTRIES = 50
GAIN_CURVE_POINT_COUNT = 20


def compute_completeness_metrics(database: Database) -> CompletenessMetrics:
    """Summarize `completeness_predicates` and `completeness_videos` in `database`."""

    def fetch_entries(table_name: str, key: str, sort_column: str) -> list[dict[str, object]]:
        return database.fetch_records(
            f"""SELECT {build_truncation_sql(key)} AS name, * FROM {table_name}
            WHERE completeness IS NOT NULL ORDER BY {sort_column} DESC, {key} LIMIT {MAX_ENTRIES}"""
        )

    histogram = database.fetch_records(
        """SELECT least(floor(10 * completeness), 9) / 10, count(*) FROM completeness_videos
        WHERE completeness IS NOT NULL GROUP BY ALL ORDER BY ALL"""
    )
    gain_curve = database.fetch_records(
        f"""SELECT sum(count(*)) OVER best AS videos,
            sum(sum(expected_gain::DECIMAL(18, 4))) OVER best AS gain,
            max(max(annotators)) OVER best AS max_annotators
        FROM (
            SELECT *, ntile({GAIN_CURVE_POINT_COUNT})
                OVER (ORDER BY expected_gain DESC, video_id) AS tile
            FROM completeness_videos
            ANTI JOIN (FROM assignments WHERE NOT handed_in) USING (video_id)
            WHERE expected_gain > 0
        ) GROUP BY tile WINDOW best AS (ORDER BY tile) ORDER BY tile"""
    )
    return CompletenessMetrics.model_validate(
        {
            "predicates": fetch_entries("completeness_predicates", "predicate", "labels"),
            "videos": fetch_entries("completeness_videos", "video_id", "expected_gain"),
            "histogram": [tuple(record.values()) for record in histogram],
            "gain_curve": gain_curve,
        }
    )
