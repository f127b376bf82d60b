import { split } from '../../argocd/kustomize/entries.js';
import type { TracedImage } from '../../argocd/layers.js';
import { whereIs } from '../../argocd/written.js';
import type { ImageReference } from '../../image/reference.js';
import type { Assignment, Edit } from '../plan/draft.js';
import type { ApplicationRule } from '../rules/types.js';
import { fileOf, isImageOf, type Site, TargetFault, versionSuffix, type Writing } from './site.js';
import { wrongTarget } from './source-lists.js';
import type { Survey } from './survey.js';

/** The lines of plain manifests that name the rule's image. */
export function manifestSites({ source, trace }: Survey, rule: ApplicationRule, writing: Writing): Site[] {
  return trace.images.flatMap((image, index): Site[] => {
    if (!isImageOf(rule, image.text)) return [];
    const { text, winner, layers } = image;
    const assign = (next: ImageReference): Assignment[] => {
      const place = fileOf(winner);
      if (!place || (writing.method === 'argocd' && writing.spec && 'live' in writing.spec)) {
        const message = 'The source is plain manifests, whose images an Application cannot override.';
        throw new TargetFault('invalid-config', message, 'Set write-back-method to git.', whereIs(winner));
      }
      if (writing.method === 'git' && writing.target) throw wrongTarget(source, writing);
      return [{ place, edits: () => editsOf(image, next) }];
    };
    return [{ source, id: `image ${index}`, text, winner, layers, named: false, setting: 'the manifest', assign }];
  });
}

function editsOf({ text, winner: { part, path } }: TracedImage, next: ImageReference): Edit[] {
  if (part === 'image') return [{ path, value: split(text).name + versionSuffix(next) }];
  if (part === 'tag') return [{ path, value: versionSuffix(next).slice(1) }];
  const tag = next.tag && split(text).tag ? [{ path: [...path.slice(0, -1), 'tag'], value: next.tag }] : [];
  return [...tag, { path, value: next.digest ?? '' }];
}
