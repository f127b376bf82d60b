import { posix } from 'node:path';
import { nearest } from './faults.js';
import { faultIn, listOf, oneOf, present, type Setting, type Settings } from './settings.js';
import type { WriteBack, WriteTarget } from './types.js';

export type WriteBackSettings = Settings<'method' | 'target' | 'branch' | 'repository' | 'forge' | 'labels'>;

export const FORGES = ['github', 'gitlab', 'gitea'] as const;
export const DEFAULT_WRITE_BACK: WriteBack = { method: 'argocd', explicit: false };

/** @throws RuleFault */
export function writeBackFrom({ method, target, branch, repository, forge, labels }: WriteBackSettings): WriteBack {
  const forgeName = oneOf(forge, FORGES);
  const writeBack = present<WriteBack>({
    ...(method ? methodOf(method) : DEFAULT_WRITE_BACK),
    ...(branch && branchesOf(branch)),
    target: target && targetOf(target),
    repository: repository?.text,
    pullRequest: forgeName && { forge: forgeName, labels: [...new Set(listOf(labels))] },
    location: (target ?? method)?.location,
  });
  if (forge && writeBack.method !== 'git') {
    throw faultIn(forge, 'asks for a pull request, but the write-back method is not git', 'Set the method to "git".');
  }
  return writeBack;
}

function methodOf(setting: Setting): WriteBack {
  if (setting.text === 'argocd') return { method: 'argocd', explicit: true };
  const match = /^git(?::repocreds|:secret:(?:([a-z0-9-]+)\/)?([a-z0-9.-]+))?$/.exec(setting.text);
  if (!match) {
    // What follows "git:" may be a password that was put in the wrong place.
    const shown = { ...setting, text: setting.text.replace(/:.*/s, ':…') };
    throw faultIn(
      shown,
      'is not a write-back method',
      'Write argocd, git, git:repocreds or git:secret:NAMESPACE/NAME.',
    );
  }
  const [, namespace, name] = match;
  return { method: 'git', explicit: true, ...(name && { gitSecret: present({ namespace, name }) }) };
}

function branchesOf(setting: Setting): Pick<WriteBack, 'baseBranch' | 'pushBranch'> {
  // A template's own actions may hold colons, as in `{{ $image := … }}`.
  const [, base, push] = /^([^:]*)(?::(.*))?$/s.exec(setting.text) ?? [];
  if (push?.replace(/\{\{.*?(?:\}\}|$)/gs, '').includes(':')) {
    throw faultIn(setting, 'has more than one ":"', 'Write BASE, BASE:PUSH or :PUSH.');
  }
  return { baseBranch: base || undefined, pushBranch: push || undefined };
}

function targetOf(setting: Setting): WriteTarget {
  const [, word = '', path] = /^([^:]*)(?::(.*))?$/s.exec(setting.text) ?? [];
  if (word === 'kustomization') return { kind: 'kustomization', path: path || '.' };
  if (word === 'helmvalues') return { kind: 'helm-values', path: path || 'values.yaml' };

  const file = posix.basename(setting.text);
  if (/^(kustomization\.ya?ml|Kustomization)$/.test(file) && path === undefined) {
    throw faultIn(setting, 'names a kustomization as a plain file', 'Write kustomization, or kustomization:FOLDER.');
  }
  if (path !== undefined || !/\.ya?ml$/.test(file)) {
    const likely = nearest(word, ['kustomization', 'helmvalues']);
    const fix = likely ? `Write "${likely}".` : 'Write kustomization[:FOLDER], helmvalues[:FILE] or a YAML file.';
    throw faultIn(setting, 'is not a write-back target', fix);
  }
  const fromRoot = `/${setting.text.replace(/^\/+/, '')}`;
  return { kind: file.startsWith('.argocd-source') ? 'override' : 'helm-values', path: fromRoot };
}
