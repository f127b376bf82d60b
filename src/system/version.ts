// The build writes the package's version here. Tests import the source unbuilt.
declare const LOCKSTEP_VERSION: string | undefined;

export const VERSION: string = typeof LOCKSTEP_VERSION === 'string' ? LOCKSTEP_VERSION : 'unbuilt';
