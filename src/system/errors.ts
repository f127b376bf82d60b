/** Wrong usage or unreadable input: something that a person must fix. A command ends with exit status 2. */
export class InputError extends Error {
  override readonly name = 'InputError';

  constructor(
    readonly reason: string,
    readonly location?: { file: string; line?: number },
  ) {
    super(location ? `${location.file}${location.line ? `:${location.line}` : ''}: ${reason}` : reason);
  }
}

/** An outside system gave no usable answer, so the result is not known. A command ends with exit status 3. */
export class UnavailableError extends Error {
  override readonly name: string = 'UnavailableError';
}

export function messageOf(error: unknown): string {
  // A failed connection to a host with several addresses has no message of its own.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** The system's code for an error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** For upkeep whose failure changes no result. */
export function harmlessly<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
