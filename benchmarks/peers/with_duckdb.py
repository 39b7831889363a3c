"""Merge rows and build scenes in SQL, from the tables `submitted` and `videos`.

Two annotators' instants are matched only if neither has another candidate, which suffices for the
benchmarks' campaigns.
"""

MERGE_AND_MODEL_SQL = """
CREATE OR REPLACE TEMP TABLE labels AS
WITH instants AS (
    SELECT video_id, subject, predicate, object, start_ms,
           CASE WHEN min(annotator) = max(annotator) THEN min(annotator) END AS annotator
    FROM submitted WHERE start_ms = end_ms GROUP BY ALL
), matches AS (
    SELECT video_id, subject, predicate, object, a.start_ms, a.start_ms AS end_ms,
           (a.start_ms + b.start_ms) // 2 AS median_ms
    FROM instants a JOIN instants b USING (video_id, subject, predicate, object)
    WHERE a.annotator != b.annotator AND abs(a.start_ms - b.start_ms) < 1000
), ticks AS (
    SELECT video_id, subject, predicate, object, 2 * coalesce(median_ms, start_ms) AS start_tick,
           2 * coalesce(median_ms, end_ms) + (start_ms = end_ms)::INT AS end_tick
    FROM submitted
    LEFT JOIN matches USING (video_id, subject, predicate, object, start_ms, end_ms)
), marked AS (
    SELECT *, coalesce(start_tick >= max(end_tick) OVER previous_rows, true)::INT AS is_chain_start
    FROM ticks
    WINDOW previous_rows AS (PARTITION BY video_id, subject, predicate, object ORDER BY start_tick
                             ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), chains AS (
    SELECT *, sum(is_chain_start)
           OVER (PARTITION BY video_id, subject, predicate, object ORDER BY start_tick) AS chain
    FROM marked
)
SELECT video_id, subject, predicate, object,
       min(start_tick) AS start_tick, max(end_tick) AS end_tick
FROM chains GROUP BY video_id, subject, predicate, object, chain;

CREATE OR REPLACE TEMP TABLE model_ends AS
SELECT video_id, max(end_tick) AS last_tick,
       duration_ms - last_tick // 2 >= 1000 AS has_trailing_scene,
       CASE WHEN has_trailing_scene THEN 2 * duration_ms ELSE last_tick END AS model_end
FROM labels JOIN videos USING (video_id) GROUP BY video_id, duration_ms;

CREATE OR REPLACE TEMP TABLE intervals AS
WITH extended AS (
    SELECT video_id, subject, predicate, object, start_tick,
           CASE WHEN NOT has_trailing_scene AND end_tick // 2 = last_tick // 2
                THEN last_tick ELSE end_tick END AS end_tick
    FROM labels JOIN model_ends USING (video_id)
), marked AS (
    SELECT *, coalesce(start_tick > lag(end_tick) OVER event, true)::INT AS is_chain_start
    FROM extended
    WINDOW event AS (PARTITION BY video_id, subject, predicate, object ORDER BY start_tick)
), chains AS (
    SELECT *, sum(is_chain_start)
           OVER (PARTITION BY video_id, subject, predicate, object ORDER BY start_tick) AS chain
    FROM marked
)
SELECT video_id, subject, predicate, object,
       min(start_tick) AS start_tick, max(end_tick) AS end_tick
FROM chains GROUP BY video_id, subject, predicate, object, chain;

CREATE OR REPLACE TEMP TABLE boundaries AS
SELECT video_id, tick, row_number() OVER video AS scene, lead(tick) OVER video AS next_tick
FROM (SELECT video_id, unnest([start_tick, end_tick]) AS tick FROM intervals
      UNION SELECT video_id, unnest([0, model_end]) FROM model_ends)
WINDOW video AS (PARTITION BY video_id ORDER BY tick);

CREATE OR REPLACE TEMP TABLE scenes AS
SELECT video_id, scene, tick // 2 AS start_ms, next_tick // 2 AS end_ms
FROM boundaries WHERE next_tick NOT NULL;

CREATE OR REPLACE TEMP TABLE facts AS
SELECT s.video_id, unnest(range(a.scene, b.scene)) AS scene, subject, predicate, object
FROM intervals s
JOIN boundaries a ON a.video_id = s.video_id AND a.tick = s.start_tick
JOIN boundaries b ON b.video_id = s.video_id AND b.tick = s.end_tick;
"""

RESULT_QUERIES = {
    "labels": """SELECT * EXCLUDE (start_tick, end_tick),
                 start_tick // 2 AS start_ms, end_tick // 2 AS end_ms FROM labels""",
    "scenes": "FROM scenes",
    "facts": "FROM facts",
}
