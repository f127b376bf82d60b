import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../system/duration.js';

export const OUTPUT_FORMATS = ['text', 'json', 'markdown', 'sarif'] as const;

export interface OutputFlags {
  output: (typeof OUTPUT_FORMATS)[number];
  strict?: boolean;
}

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
}

export function withOutputFlags(command: Command): Command {
  return command
    .addOption(new Option('-o, --output <format>', 'the form of the result').choices(OUTPUT_FORMATS).default('text'))
    .option('--strict', 'fail on warnings too');
}

export function withClusterFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig, in place of KUBECONFIG')
    .option('--context <name>', "the kubeconfig's context");
}

export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** A flag that may be repeated, and whose value may be a comma list. */
export function commaList(value: string, earlier: string[] = []): string[] {
  const items = value.split(',').map((item) => item.trim());
  return [...earlier, ...items.filter((item) => item !== '')];
}

/** Milliseconds. */
export function duration(value: string): number {
  const milliseconds = parseDuration(value);
  if (milliseconds === undefined) throw new InvalidArgumentError('A duration looks like 500ms, 30s, 1h30m or 3d.');
  return milliseconds;
}

export function wholeNumber(value: string): number {
  if (!/^\d{1,15}$/.test(value)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(value);
}
