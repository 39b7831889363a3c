// Generated from the review API's routes and models by `make api-types`. Do not edit.

declare namespace Api {
  /** The GET routes, by their path under /api/. */
  interface GetRoutes {
    "reviewer": {
      request: undefined;
      response: string;
    };
    "changed-inputs": {
      request: undefined;
      response: string;
    };
    "revision": {
      request: undefined;
      response: string;
    };
    "queue": {
      request: { limit?: number; kind?: string };
      response: Queue;
    };
    "video": {
      request: { id?: string; center_time?: number; file?: string; sheet?: string; row?: number; stale_id?: string };
      response: Video;
    };
    "video-id": {
      request: { query: string };
      response: string;
    };
    "redaction": {
      request: { text: string; whole_word?: boolean };
      response: RedactionPreview;
    };
    "decisions": {
      request: { search?: string; limit?: number };
      response: HistoryPage;
    };
    "words/proposals": {
      request: { search?: string; limit?: number; open_key?: string };
      response: ProposalPage;
    };
    "words/inflections": {
      request: undefined;
      response: Proposal[];
    };
    "words/groups": {
      request: { search?: string; role?: string; limit?: number };
      response: GroupPage;
    };
    "words/group": {
      request: { role: "predicate" | "object"; term: string };
      response: GroupDetail;
    };
    "words/detach-requests": {
      request: { role: "predicate" | "object"; term: string };
      response: (UndoRequest | SpellRequest)[];
    };
    "transcode": {
      request: { id: string };
      response: unknown;
    };
    "frames": {
      request: { id: string };
      response: number[];
    };
  }

  /** The POST routes, by their path under /api/. */
  interface PostRoutes {
    "decisions": {
      request: DecisionsBody;
      response: HistoryEntry;
    };
    "batch": {
      request: BatchBody;
      response: HistoryEntry;
    };
    "reapply": {
      request: ReapplyBody;
      response: HistoryEntry;
    };
    "build": {
      request: undefined;
      response: BuildResult;
    };
    "publish": {
      request: PublishBody;
      response: BuildResult;
    };
  }

  /** One `action` to apply to many queue `items`. */
  interface BatchBody {
    by: string;
    last_seen_decision_time?: string | null;
    items: QueueItemKey[];
    action: "confirm" | "reject" | "merge" | "keep_apart" | "swap" | "keep_people" | "undo";
    why?: string;
  }

  /** The summary of a build, with the first changes since the latest release. */
  interface BuildResult {
    outcome: "published" | "unchanged" | "refused" | "awaiting" | "staged" | "failed";
    version: string | null;
    release: string | null;
    request: string | null;
    previous: string | null;
    counts: Counts;
    changes: Record<string, number>;
    reasons: string[];
    causes: string[];
    errors: string[];
    notes: string[];
    change_summary: string;
    listed_changes: ReleaseChange[];
    has_unlisted_changes: boolean;
  }

  /** A current row to which a stale correction can be applied. */
  interface CandidateRow {
    location: RowLocation;
    row_key: RowKey;
    status: "published" | "quarantined" | "rejected";
    is_new: boolean;
    is_swapped: boolean;
    last_decision: string | null;
  }

  /** A build's metrics. The field names are manifest keys and columns of the gate's suite. */
  interface Counts {
    files: number;
    unreadable_files: number;
    selected: number;
    submitted: number;
    added: number;
    published: number;
    quarantined: number;
    redacted: number;
    rejected: number;
    rejected_by_decision: number;
    repaired: number;
    warnings: number;
    audit_failures: number;
    videos: number;
    labels: number;
    scenes: number;
    facts: number;
    people: number;
    things: number;
    provenance: number;
    assigned: number;
    handed_in: number;
    doubly_annotated: number;
    agreement: number | null;
    agreement_as_written: number | null;
    agreement_without_shifts: number | null;
    completeness: number | null;
    completeness_with_one_more: number | null;
    expected_gain: number | null;
    words_joined: number;
    consensus: number;
    reviewed_labels: number;
    queue: number;
    reviewed: number;
    decisions: number;
    stale_decisions: number;
  }

  /** The logged decision because of which a request was refused. */
  interface DecisionConflict {
    decision_id: string;
    can_replace: boolean;
  }

  /** Decision requests. An optional scope makes the server select the first one's rows. */
  interface DecisionsBody {
    by: string;
    last_seen_decision_time?: string | null;
    decisions: object[];
    annotator_scope?: string | null;
    sheet_scope?: SheetLocation | null;
    labels_fingerprint?: string | null;
  }

  /** The body of a failed request's response. */
  interface ErrorResponse {
    detail: string;
    is_stale_view: boolean;
    conflict: DecisionConflict | null;
  }

  /** A published row that uses a term. */
  interface ExampleRow {
    start_time: number | null;
    end_time: number | null;
    subject: string | null;
    predicate: string | null;
    object: string | null;
    video_id: string;
    has_file: boolean;
  }

  /** A synonym group, with its `members` from most to least frequent. */
  interface GroupDetail {
    role: "predicate" | "object";
    canonical_term: string;
    row_count: number;
    members: GroupMember[];
    relations: TermRelation[];
    cooccurring_terms: string[];
    latest_decision: HistoryEntry | null;
  }

  /** A term of a synonym group. */
  interface GroupMember {
    term: string;
    row_count: number;
    example: ExampleRow | null;
    can_detach: boolean;
  }

  /** The first synonym groups that match a search. */
  interface GroupPage {
    groups: GroupSummary[];
    total_count: number;
  }

  /** A synonym group, with its `terms` from most to least frequent. */
  interface GroupSummary {
    role: "predicate" | "object";
    canonical_term: string;
    row_count: number;
    terms: string[];
  }

  /** A decision or a batch of decisions, with the video, time and rows of its first target. */
  interface HistoryEntry {
    id: string;
    kind: string;
    by: string;
    why: string;
    at: string;
    text: string;
    target: HistoryTarget;
    video_id: string | null;
    has_location: boolean;
    start_time: number;
    row_keys: RowKey[];
    row_count: number;
  }

  /** The newest history entries that match a search. */
  interface HistoryPage {
    entries: HistoryEntry[];
    total_count: number;
  }

  /** The decisions of a history entry or, for an undo, those that it reverts or restores. */
  interface HistoryTarget {
    kind: string;
    ids: string[];
  }

  /** A merged label, as the next build will publish it. */
  interface Label {
    label_id: string;
    start_time: number;
    end_time: number;
    subject: string;
    predicate: string;
    object: string | null;
    support: number;
    consensus: boolean;
    reviewed: boolean;
  }

  /** A span and a triplet. Only a row that is not published can lack a required value. */
  interface LabelValues {
    start_time: number | null;
    end_time: number | null;
    subject: string | null;
    predicate: string | null;
    object: string | null;
  }

  /** A proposed relation from `word`, which `rows` rows use, to `target`. */
  interface Proposal {
    key: string;
    role: "predicate" | "object";
    word: string;
    relation: "same" | "kind";
    target: string;
    rows: number;
    why: string;
    likelihood: number;
    is_likely: boolean;
  }

  /** The first proposals that match a search. */
  interface ProposalPage {
    revision: string;
    latest_decision_time: string | null;
    proposals: Proposal[];
    total_count: number;
    inflection_count: number;
    unbuilt_decision_count: number;
  }

  /** The directory of the staged `release` to publish. */
  interface PublishBody {
    release: string;
  }

  /** The first queue items, and the status of the last build. */
  interface Queue {
    revision: string;
    latest_decision_time: string | null;
    workspace: string;
    build_status: string;
    reasons: string[];
    unbuilt_decision_count: number;
    counts_by_kind: Record<string, number>;
    items: QueueItem[];
    stale_decisions: Record<string, HistoryEntry>;
    blocking_ids: string[];
    recent_decisions: HistoryEntry[];
  }

  /** A row of the `queue` table. */
  interface QueueItem {
    kind: "stale" | "quarantined" | "words" | "swap" | "overlap" | "chain" | "other_words" | "far_apart" | "near_miss" | "lone";
    video_id: string | null;
    about: string;
    label_id: string | null;
    other_label_id: string | null;
    doubt: number;
    start_time: number | null;
    end_time: number | null;
    location: RowLocation | null;
    people: string[];
    becomes: string[];
  }

  /** The columns that uniquely identify a queue item. */
  interface QueueItemKey {
    kind: "stale" | "quarantined" | "words" | "swap" | "overlap" | "chain" | "other_words" | "far_apart" | "near_miss" | "lone";
    video_id: string | null;
    about: string;
    label_id: string | null;
    other_label_id: string | null;
  }

  /** A stale correction to apply to its remaining rows and to `replacements`. */
  interface ReapplyBody {
    by: string;
    last_seen_decision_time?: string | null;
    decision_id: string;
    replacements: Replacement[];
    why?: string;
  }

  /** The published rows that contain a text to redact. */
  interface RedactionPreview {
    row_count: number;
    video_count: number;
    cell_count: number;
    cells: [string, number][];
  }

  /** A label, or a video without labels, that differs between two releases. */
  interface ReleaseChange {
    video_id: string;
    change: string;
    old: LabelValues | null;
    new: LabelValues | null;
  }

  /** A candidate row. It needs a `span` if the missing rows have several. */
  interface Replacement {
    row_key: RowKey;
    span: [number, number] | null;
  }

  /** A row with its values after all decisions. `location` and `row_key` identify it. */
  interface Row {
    start_time: number | null;
    end_time: number | null;
    subject: string | null;
    predicate: string | null;
    object: string | null;
    location: RowLocation;
    row_key: RowKey;
    annotator: string;
    status: "published" | "quarantined" | "rejected";
    label_id: string | null;
    is_added: boolean;
    original: LabelValues;
    decision_ids: string[];
    raw_cells: (string | null)[];
    errors: string[];
    redaction_id: string | null;
  }

  /** Identifies a row by its parsed content. A time that could not be parsed is its raw text. */
  interface RowKey {
    annotator: string;
    start: number | string | null;
    end: number | string | null;
    subject: string | null;
    predicate: string | null;
    object: string | null;
    twin: [number, number] | null;
  }

  /** The source of a row. Several rows can have the same location. */
  interface RowLocation {
    file: string;
    sheet: string | null;
    row: number;
  }

  /** A submitted sheet. `sheet` is null if the file's format has no sheets. */
  interface SheetLocation {
    file: string;
    sheet: string | null;
  }

  /** The fields of a `spell` decision. */
  interface SpellRequest {
    kind: "spell";
    field: "predicate" | "object";
    words: string[];
    spelling: string;
  }

  /** A stale decision on rows, compared with its video's current rows. */
  interface StaleDecision {
    id: string;
    kind: string;
    is_correction: boolean;
    missing_rows: RowKey[];
    remaining_rows: RowKey[];
    candidates: CandidateRow[];
    spans: [number, number][];
    has_span_per_row: boolean;
    triplet: Triplet | null;
    to_video: string | null;
    person_id_mapping: Record<string, string>;
    shift: number | null;
  }

  /** A decision that relates `term` to the `target` in another synonym group. */
  interface TermRelation {
    decision_id: string;
    term: string;
    relation: "kind" | "different";
    target: string;
  }

  /** A subject, predicate and optional object entered by a reviewer. */
  interface Triplet {
    subject: string;
    predicate: string;
    object: string | null;
  }

  /** The fields of an `undo` decision. */
  interface UndoRequest {
    kind: "undo";
    undoes: string;
  }

  /** A video's labels, rows and queue items within `time_window`, and their decisions. */
  interface Video {
    revision: string;
    latest_decision_time: string | null;
    video_id: string | null;
    duration: number | null;
    has_file: boolean;
    time_window: [number, number];
    labels: Label[];
    label_count: number;
    unreviewed_count: number;
    labels_fingerprint: string;
    rows: Row[];
    items: QueueItem[];
    decisions_by_id: Record<string, HistoryEntry>;
    latest_decision: HistoryEntry | null;
    stale_decision: StaleDecision | null;
    skip_reason: string | null;
  }
}
