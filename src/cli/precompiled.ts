// Loading and compiling would be a third of a short command's time. Node 20 can keep the bytecode of a script, but not
// of an ES module. Under any other Node than the one that built it, the script is compiled as usual.

// An `import` of these would also load all that they export lazily.
const { existsSync, readFileSync, writeFileSync } = process.getBuiltinModule('node:fs');
const { createRequire } = process.getBuiltinModule('node:module');
const { fileURLToPath } = process.getBuiltinModule('node:url');
const { Script } = process.getBuiltinModule('node:vm');

export interface Precompiled {
  exports: unknown;
  /** Whether saved bytecode was there, and fitted. */
  reused: boolean;
  /** Saves the bytecode of every function that has run so far. Only the build does so. */
  save: () => void;
}

/** Runs a CommonJS bundle, with the bytecode that was saved beside it. */
export function loadPrecompiled(bundle: URL): Precompiled {
  const filename = fileURLToPath(bundle);
  // V8 tests its own version, but not the patches that a release of Node adds to it.
  const bytecode = `${filename}.${process.version}-${process.platform}-${process.arch}.bytecode`;
  const script = new Script(`(function (module, require) {${readFileSync(filename, 'utf8')}\n})`, {
    filename,
    cachedData: existsSync(bytecode) ? readFileSync(bytecode) : undefined,
  });
  const module = { exports: {} };
  (script.runInThisContext() as (module: object, require: NodeJS.Require) => void)(module, createRequire(bundle));
  return {
    exports: module.exports,
    reused: script.cachedDataRejected === false,
    save: () => writeFileSync(bytecode, script.createCachedData()),
  };
}
