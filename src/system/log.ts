import { printable } from './words.js';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];
export type LogFields = Record<string, unknown>;

/** Messages are fixed text; what varies goes in the fields. */
export type Log = Record<LogLevel, (message: string, fields?: LogFields) => void>;

export interface LogOptions {
  level?: LogLevel;
  format?: 'text' | 'json';
  write?: (line: string) => void;
}

export function createLog({ level = 'info', format = 'text', write = toStandardError }: LogOptions = {}): Log {
  const writer =
    (own: LogLevel) =>
    (message: string, fields: LogFields = {}): void => {
      if (LOG_LEVELS.indexOf(own) < LOG_LEVELS.indexOf(level)) return;
      const time = new Date().toISOString();
      if (format === 'json') return write(JSON.stringify({ time, level: own, message, ...fields }));
      const pairs = Object.entries(fields).filter(([, value]) => value !== undefined);
      write(printable([time, own, message, ...pairs.map(([key, value]) => `${key}=${plain(value)}`)].join(' ')));
    };
  return { debug: writer('debug'), info: writer('info'), warn: writer('warn'), error: writer('error') };
}

export const SILENT: Log = createLog({ level: 'error', write: () => undefined });

function plain(value: unknown): string {
  return typeof value === 'string' && /^[^\s"=]+$/.test(value) ? value : JSON.stringify(value);
}

function toStandardError(line: string): void {
  process.stderr.write(`${line}\n`);
}
