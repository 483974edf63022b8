// What the daemon sends. The Rust side is the engine's `api/timeline.rs`.

type TaskState =
  | "queued"
  | "running"
  | "waiting for input"
  | "done"
  | "failed"
  | "cancelled"
  | "dropped"
  | "lost"
  | "undone"
  | "exited"
  // Only the page gives these.
  | "waiting for an answer"
  | "forgotten";

type Language = "Python" | "R" | "Other";

interface FoldedText {
  first_line: number;
  head: string;
  hidden_lines: number;
  tail: string;
  has_cut_line: boolean;
}

type Shown =
  | ({ type: "text" } & FoldedText)
  | { type: "image"; name: string }
  | { type: "html"; name: string; text: FoldedText | null };

interface Cell {
  id: number;
  revision: number;
  session: string;
  by: string;
  kind: "code" | "deferred" | "trigger" | "scratch" | "step";
  state: TaskState;
  is_undone: boolean;
  remarks: string[];
  age: number;
  seconds: number;
  language: Language;
  code: string;
  is_code_cut: boolean;
  output: Shown[];
}

interface Happening {
  number: number;
  before: number;
  unix_seconds: number;
  session: string | null;
  kind: string;
  text: string;
}

interface OpenTask {
  task_id: string;
  state: TaskState;
  seconds: number;
  label: string;
}

interface SessionStatus {
  name: string;
  state:
    | "starting"
    | "idle"
    | "busy"
    | "waiting for input"
    | "stopping"
    | "ended"
    // Only the page gives this one.
    | "waiting for an answer";
  pid: number | null;
  bytes: number | null;
  addresses: string[];
  is_isolated: boolean;
  detail: string;
  sandbox: string | null;
  tasks: OpenTask[];
  checkpoints: { label: string; pid: number; bytes: number }[];
}

interface Session {
  status: SessionStatus;
  more_tasks: number;
  has_screen: boolean;
  has_variables: boolean;
}

interface Asker {
  task: number;
  session: string;
  client: string;
  label: string;
}

interface OpenGate {
  gate: {
    gate_id: string;
    kind: "ask" | "confirm" | "choose";
    prompt: string;
    options: string[];
    default: string | null;
  };
  asker: Asker;
  seconds_left: number | null;
  is_secret: boolean;
}

interface OpenPrompt {
  id: { task: number; number: number };
  asker: Asker;
  text: string;
  is_secret: boolean;
  is_continuation: boolean;
}

interface Overview {
  project: string;
  sandbox: string | null;
  is_closing: boolean;
  sessions: Session[];
  gates: OpenGate[];
  prompts: OpenPrompt[];
  unstopped: string[];
}

interface Batch {
  cells: Cell[];
  happenings: Happening[];
  earlier: number | null;
  cursor: object;
  is_behind: boolean;
  overview: Overview;
}

interface Variable {
  name: string;
  type: string;
  size: string;
  repr: string;
  bytes?: number;
}

interface Lines {
  numbered: [number, string][];
  next: number | null;
  total: number;
  matches: number;
  missing: string | null;
}

/** An element, and how to bring it up to date. */
interface View<Item> {
  node: HTMLElement;
  update?: (item: Item) => void;
}
