import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { run, type RunResult } from '../system/run.js';
import { withTemporaryFolder } from '../system/temporary.js';

export interface RenderLimits {
  /** Milliseconds. */
  timeout?: number;
  signal?: AbortSignal;
}

// Argo CD allows a render as long.
const TIMEOUT = 90_000;
const INHERITED = /^(?:PATH|SYSTEMROOT|SSL_CERT_(?:FILE|DIR)|GIT_SSL_CAINFO|(?:HTTPS?|NO)_PROXY)$/i;
const inTurn = pLimit(Math.min(availableParallelism(), 4));

/** Runs a renderer with an empty home, so that it finds no plugin, kubeconfig, token or key of Lockstep's. */
export function runRenderer(
  program: string,
  args: readonly string[],
  { timeout = TIMEOUT, signal, env }: RenderLimits & { env?: NodeJS.ProcessEnv } = {},
): Promise<RunResult> {
  return inTurn(() =>
    withTemporaryFolder('render', (home) =>
      run(program, args, { env: { ...cleanEnvironment(home), ...env }, timeout, signal }),
    ),
  );
}

function cleanEnvironment(home: string): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name))),
    HOME: home,
    TMPDIR: home,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_TERMINAL_PROMPT: '0',
    // For remote bases. ssh finds the account's keys whatever HOME says, and file:// would read this machine.
    GIT_ALLOW_PROTOCOL: 'https:http',
  };
}

const MAX_CAUSE_LENGTH = 1200;
// Where Kustomize, Helm and their YAML parser repeat a literal, a patch or a value, which may be a secret.
const QUOTED_INPUT = [
  /(?<=literal sources \[).*(?=\]: )/s,
  /(?<=invalid literal source ).*(?=, expected key=value)/s,
  /(?<=with config: `).*(?=`: )/s,
  /(?<=patch from \[).*(?=\])/s,
  /(?<=cannot unmarshal !!\w+ `)[^`]*/g,
  /(?<=unknown anchor ')[^']*/,
  /(?<=parsing --set[\w-]* data: key ").*(?=" )/,
];

/** A renderer's error on one line, without the warnings before it and the advice after it. */
export function causeIn({ stderr, status }: RunResult): string {
  const start = stderr.search(/^error: /im);
  const whole = start < 0 ? stderr : stderr.slice(start + 'error: '.length);
  const cause = QUOTED_INPUT.reduce((text, quoted) => text.replace(quoted, '…'), whole)
    .replace(/Use --debug flag to render out invalid YAML/, '')
    .replace(/\s+/g, ' ')
    .trim();
  if (cause === '') return `it ended with status ${status}`;
  return cause.length > MAX_CAUSE_LENGTH ? `…${cause.slice(-MAX_CAUSE_LENGTH)}` : cause;
}
