import type { Command } from 'commander';

interface Entry {
  summary: string;
  load: () => Promise<{ define: (command: Command) => void }>;
}

/** Each is loaded only when it is chosen. */
export const COMMANDS: Record<string, Entry> = {
  check: { summary: 'say whether an upgrade will run, before it is applied', load: () => import('./check.js') },
  presync: { summary: "check an Application's pending sync, from a PreSync hook", load: () => import('./presync.js') },
  update: { summary: 'move images forward in git', load: () => import('./update.js') },
  explain: { summary: "show where each of an Application's images comes from", load: () => import('./explain.js') },
  stale: { summary: 'list containers that run on an old Secret or ConfigMap', load: () => import('./stale.js') },
  rotate: { summary: "restart a value's stale readers, servers first", load: () => import('./rotate.js') },
  watch: { summary: 'restart a process when its CA bundle or other files change', load: () => import('./watch.js') },
  'file-watcher-watchdog': {
    summary: "watch, with the flags of OpenShift's watchdog",
    load: () => import('./watchdog.js'),
  },
  controller: { summary: 'update, rotate and admit continuously, in a cluster', load: () => import('./controller.js') },
  run: { summary: "the controller's update job, with argocd-image-updater's flags", load: () => import('./run.js') },
  webhook: { summary: "the same, but only for registries' webhooks", load: () => import('./run.js') },
  test: { summary: 'show which tag a rule would choose', load: () => import('./test.js') },
  template: { summary: 'try out a commit message template', load: () => import('./template.js') },
  version: { summary: 'print the version', load: () => import('./version.js') },
};
