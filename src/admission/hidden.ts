// The parts of an edit that an override file hides.
import { hiddenImages, hiddenSettings } from '../argocd/hidden.js';
import type { TracedImage } from '../argocd/layers.js';
import type { ObservedSource } from '../argocd/observe.js';
import type { OpenSource } from '../argocd/open-source.js';
import { Settings } from '../argocd/settings.js';
import { traceImages } from '../argocd/trace.js';
import { valueOf, type Written } from '../argocd/written.js';
import type { Finding } from '../findings/types.js';
import { groupBy } from '../system/collections.js';
import { listed } from '../system/words.js';
import type { Edit } from './edit.js';

export interface Hidden {
  /** As they would run without the override files. */
  images: TracedImage[];
  warnings: Finding[];
}

export function hiddenOf(edit: Edit, source: OpenSource, effective: readonly TracedImage[]): Hidden {
  const { roots } = source.settings;
  if (roots.length < 2) return { images: [], warnings: [] };
  // Without a render, every traced image counts as one that runs.
  const { subject } = source.application;
  const running = effective.map((traced) => ({ text: traced.text, subject, indirect: false, traced, confirmed: true }));
  const observed: ObservedSource = { source, manifests: [], images: running, doubts: [] };

  const hidden = hiddenImages(observed);
  const plain = hidden.length > 0 ? traceImages({ ...source, settings: new Settings(roots.slice(0, 1)) }).images : [];
  const typed = plain.filter((image) => edit.typed(image));
  const ofImages = hidden.filter((one) => typed.some(({ text }) => text === one.typed));
  const settings = hiddenSettings(observed).filter(
    ({ list, written }) => written.holder.kind === 'spec' && !edit.had(list.split('.'), valueOf(written)),
  );
  return {
    images: typed.filter(({ text }) => ofImages.some((one) => one.typed === text)),
    warnings: [
      ...ofImages.map(({ typed: text, effective: runs, by }) =>
        warning(`${text} has no effect: ${fileOf(by)} overrides it, so ${runs} runs.`),
      ),
      ...[...groupBy(settings, ({ list }) => list)].map(([list, entries]) => {
        const names = entries.map(({ name }) => name).filter(Boolean);
        const what = names.length > 0 ? `${listed(names, 8)} in ${list}` : list;
        return warning(`Setting ${what} has no effect: ${fileOf(entries[0].by)} replaces the whole of ${list}.`);
      }),
    ],
  };
}

function warning(message: string): Finding {
  return { code: 'override-shadowed', severity: 'warning', message, fix: 'Make the change in that file.' };
}

function fileOf({ holder, path }: Written): string {
  const location = holder.locate(path);
  const file = holder.file?.path ?? location?.file ?? 'an override file';
  return location?.line ? `${file}:${location.line}` : file;
}
