// The types that the pages' modules share. The API's types are in api-types.d.ts.

/** A function that the user triggers. If it returns a promise, the caller may await it. */
type Command = () => unknown;

/** A decision that the reviewer can make, with its display `name` and keyboard `shortcut`. */
interface Action {
  shortcut: string;
  name: string;
  run: Command;
  tooltip?: string;
  /** Whether the decision would change nothing. `run` then only says so. */
  isDisabled?: boolean;
}

/** The content of an element. Arrays are flattened, and falsy values other than 0 are skipped. */
type Content = Node | string | number | false | null | undefined | Content[];

/** The elements of index.html and words.html that need a more specific type than HTMLElement. */
interface ElementsById {
  "auto-advance": HTMLInputElement;
  dialog: HTMLDialogElement;
  "kind-filter": HTMLSelectElement;
  "playhead-time": HTMLOutputElement;
  "publish-button": HTMLButtonElement;
  reason: HTMLInputElement;
  "reviewer-name": HTMLInputElement;
  search: HTMLInputElement;
  video: HTMLVideoElement;
  "video-search": HTMLInputElement;
}

type ElementById<Id> = Id extends keyof ElementsById ? ElementsById[Id] : HTMLElement;

/** A form's values, by field name. */
type FormValues = Record<string, string>;

interface FormOptions {
  title: string;
  content: Content;
  submitText?: string;
  onSubmit?: (values: FormValues) => unknown;
  /** Whether a panel form stays open when the selection changes within the video. */
  isVideoScoped?: boolean;
}

type Span = Pick<Api.LabelValues, "start_time" | "end_time">;
type Triplet = Pick<Api.LabelValues, "subject" | "predicate" | "object">;
type RowIdentity = Pick<Api.Row, "location" | "row_key">;
type Role = Api.Proposal["role"];
type VideoQuery = Api.GetRoutes["video"]["request"];

/** The fields of a decision, which the server validates according to `kind`. */
interface DecisionRequest {
  kind: string;
  [field: string]: unknown;
}

/** The fields of a request that records decisions, other than the decisions and the reviewer. */
type DecisionOptions = Omit<Api.DecisionsBody, "decisions" | "by">;

/** The display texts of a kind of queue item, and the display text of each batch action. */
interface ItemKind {
  name: string;
  title: string;
  hint: string;
  batchActions?: Partial<Record<Api.BatchBody["action"], string>>;
}

/** An entry of the panel: a label or a row, and the `rows` that it represents. */
interface PanelEntry {
  record: Api.Label | Api.Row;
  rows: Api.Row[];
}

/** A finished build, with the inputs that had changed since the previous one. */
interface PendingBuild extends Api.BuildResult {
  changedInputs: string;
  /** The queue of stale decisions just after the build. */
  staleQueue: Api.Queue;
}

/** The functions that modify and observe a page's state. */
interface Store<T> {
  /** Merge `changes` into the state, and call the listeners. */
  updateState: (changes: Partial<T>) => void;
  /** Register `listener` to be called after every `updateState`. */
  addStateListener: (listener: () => void) => void;
}

/** A page that `createServerSync` keeps up to date. `Data` is the result of one reload. */
interface SyncedPage<Data> {
  state: { serverError: string };
  updateState: (changes: { serverError: string }) => void;
  /** Return an object that every navigation replaces, or null before the first load. */
  getLoadedData: () => object | null;
  loadInitialData: () => Promise<unknown>;
  /** Return whether all loaded data is of the server's `revision`. */
  hasRevision: (revision: string) => boolean;
  fetchData: () => Promise<Data>;
  applyData: (data: Data) => void;
  /** Return whether a reload would discard the reviewer's input. */
  isEditing: () => boolean;
  cancelEditing?: () => void;
}

/** The review page's state. */
interface State {
  /** The server's responses for the queue and for the open video. Always replaced together. */
  queue: Api.Queue | null;
  video: Api.Video | null;
  /** The query parameters with which `video` was fetched. */
  videoQuery: VideoQuery;

  /** The item kind that the queue is filtered by, or "" for all kinds. */
  kindFilter: Api.QueueItem["kind"] | "";
  /** The maximum number of queue items to list. */
  queueLimit: number;
  /** The reviewer's current index in the queue. */
  queueIndex: number;
  /** The key of the item that was last opened from the queue. */
  queueItemKey: string | null;
  /** The key of the item that is open now. */
  openItemKey: string | null;
  /** The selection key of each selected row. */
  selectedKeys: string[];
  /** The span that the reviewer chose for a stale correction's checked row, by selection key. */
  spanIndexByKey: Record<string, number>;
  /** The open form and the entered reason. Both are reset when the selection changes. */
  form: FormOptions | null;
  reason: string;

  zoom: number;
  showsOnlySimilar: boolean;
  /** A description of the inputs that changed since the last build, such as "Submissions". */
  changedInputs: string;
  /** The error message of the last background request, until one succeeds. */
  serverError: string;
  isBuilding: boolean;
  /** A finished build that has not been shown yet. */
  pendingBuild: PendingBuild | null;
}

/** The state changes that result from fetching a video and the queue. */
interface PageData extends Pick<State, "videoQuery" | "kindFilter" | "queueLimit" | "serverError"> {
  video: Api.Video;
  queue: Api.Queue;
}

/** A label or a row on the timeline. */
interface Bar {
  record: Api.LabelValues;
  rows: Api.Row[];
  text: string;
  tooltipNote: string | false;
  classNames: (string | false)[];
}

/** A bar with its layout. `start` and `end` are fractions of the time window. */
interface MeasuredBar extends Bar {
  start: number;
  end: number;
  leftPx: number;
  rightPx: number;
  isRightAligned: boolean;
}

/** The `role` and one `term` of a synonym group. */
type GroupQuery = Api.GetRoutes["words/group"]["request"];

/** The Words screen's lists, and the query with which they were fetched. */
interface WordLists {
  search: string;
  /** The maximum number of entries in each list. */
  limits: { proposals: number; groups: number };
  proposalPage: Api.ProposalPage;
  groupPage: Api.GroupPage;
}

/** The subject of the Words screen's editor: a proposal, a group, or neither. */
interface WordsEditor {
  proposal?: Api.Proposal;
  openGroup?: GroupQuery;
  /** The groups of the proposal's `word` and `target`, or the open group. */
  groups: Api.GroupDetail[];
}

/** The Words screen's state. */
interface WordsState {
  lists: WordLists | null;
  /** Shortcuts act on its proposal, even if the next one failed to load. */
  editor: WordsEditor;
  /** The reviewer's index in the proposal list. It is preserved while a group is open. */
  proposalIndex: number;
  /** Whether the reviewer has exchanged the open proposal's `word` and `target`. */
  isReversed: boolean;
  /** The error message of the last background request, until one succeeds. */
  serverError: string;
}
