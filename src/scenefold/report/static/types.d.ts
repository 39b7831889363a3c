// The types of the data that the Python modules embed in the page, and of the Vega bundle's API.

/** `page_data` in dashboard.py. */
interface PageData {
  workspace_name: string;
  columns: (keyof Finding)[];
  lists_all_videos: boolean;
  annotator_trends: AnnotatorTrends | null;
  frames: [videoId: string, frames: Frame[]][];
  timeline_spec: ChartSpec & { signals: ChartSpec[] };
}

/** Each annotator's estimates by metric, in each of `versions`. */
interface AnnotatorTrends {
  versions: string[];
  series: [annotator: string, estimates: Record<string, (number | null)[]>][];
}

type Frame = [time: number, jpegBase64: string];

/** A row of `fetch_fixes` in fixes.py. */
interface Fix {
  file: string | null;
  sheet: string | null;
  row: number | null;
  video_id: string | null;
  severity: "error" | "warning" | "info";
  message: string;
  remedy: string;
  start_time: string | null;
  end_time: string | null;
  subject: string | null;
  predicate: string | null;
  object: string | null;
}

/** `COLUMNS` in failing_rows.py. */
interface Finding extends Fix {
  rule: string;
  annotator: string | null;
  value: string | null;
  assignee: "annotator" | "lead" | null;
}

/** An item of `serialize_fix_lists` in fix_lists.py. */
interface FixList {
  annotator: string;
  advice: string[];
  fixes: Fix[] | null;
  workbook: string | null;
}

/** The fields of `AnnotatorMetrics` in models.py that the scripts read. */
interface AnnotatorMetrics {
  annotator: string;
  to_fix: number;
  unusable_file_text: string;
}

/** `timeline_json` in timelines.py. */
interface StoredTimeline {
  id: string;
  duration: number;
  label_count: number;
  labels: Label[];
  scene_ends: number[];
  facts: Fact[];
}

interface Timeline extends Omit<StoredTimeline, "scene_ends"> {
  scenes: Scene[];
}

type TimeRange = [start: number, end: number];

/** The signal `timeline` of timeline.vg.json. `firstScene` is the index of `scenes[0]` in the video. */
interface VisibleTimeline {
  range: TimeRange;
  duration: number;
  labels: Label[];
  scenes: Scene[];
  firstScene: number;
  isZoomable?: boolean;
}

/** An item of `serialize_release_changes` in release_changes.py. Redacted text is null. */
interface LabelChange {
  kind: string;
  video_id: string | null;
  old: ChangedLabel | null;
  new: ChangedLabel | null;
}

interface ChangedLabel {
  span: TimeRange;
  triplet: Triplet | null;
}

type Triplet = [subject: string, predicate: string, object: string | null];
type Label = [start: number, end: number, ...triplet: Triplet, support: number, consensus: boolean];
type Fact = [...triplet: Triplet, firstScene: number, lastScene: number];

interface Scene {
  start: number;
  end: number;
}

/** An item of the `values` of a bar chart. `color` is the name of a CSS variable. */
interface Bar {
  name: string;
  count: number;
  offset?: number;
  color?: string;
}

/** The `values` of a trend chart. `format` is a d3 number format. */
interface Trend {
  versions: string[];
  values: (number | null)[];
  format: string;
}

/** A Vega or Vega-Lite specification, or a part of one. */
type ChartSpec = Record<string, unknown>;

/** A clicked mark of a timeline: a scene band has `scene`, and a label has `row`. */
interface TimelineItem {
  datum?: { scene?: number; row?: number; description?: string };
}

interface VegaView {
  signal(name: string, value: unknown): VegaView;
  origin(): [x: number, y: number];
  width(): number;
  resize(): VegaView;
  runAsync(): Promise<VegaView>;
  addEventListener(type: string, handler: (event: Event, item?: TimelineItem | null) => void): VegaView;
}

interface VegaEmbedResult {
  view: VegaView;
  finalize(): void;
}

declare function vegaEmbed(container: HTMLElement, spec: ChartSpec, options: object): Promise<VegaEmbedResult>;
