import { objectName } from '../../../findings/names.js';
import type { Status } from '../../../findings/status.js';
import { content } from './content.js';
import { draw } from './dom.js';
import { notices, replica } from './notices.js';
import type { Choices } from './parts.js';

const ASK_EVERY = 1000;
const GIVE_UP_AFTER = 10_000;

const part = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;
const search = part('search') as HTMLInputElement;
const choices: Choices = {
  query: (search.value = new URLSearchParams(location.search).get('q') ?? ''),
  switches: new Set(),
  more: new Map(),
};
let status: Status | undefined;
let fault: string | undefined;

function render(): void {
  document.body.classList.toggle('offline', fault !== undefined);
  draw(part('replica'), replica(status, fault));
  draw(part('notices'), notices(status, fault));
  draw(part('content'), status && content(status, choices));
}

async function refresh(): Promise<void> {
  const response = await fetch(`status.json?known=${status?.digest ?? ''}`, {
    signal: AbortSignal.timeout(GIVE_UP_AFTER),
  });
  if (!response.ok) return void (fault = `The controller answered ${response.status}.`);
  const next = (await response.json()) as Status;
  if (next.version !== 1) return void (fault = 'The controller is newer than this page. Reload it.');
  const known = new Set(status?.rotations?.map(({ id }) => id));
  for (const { id, endedAt } of next.rotations ?? []) if (!endedAt && !known.has(id)) choices.switches.add(id);
  next.applications?.sort((a, b) => (objectName(a.subject) < objectName(b.subject) ? -1 : 1));
  [status, fault] = [{ ...status, ...next }, undefined];
}

async function follow(): Promise<void> {
  await refresh().catch(() => (fault = 'Is the port-forward still running? The page keeps trying.'));
  // A hidden tab asks nothing, and asks at once when it is shown again.
  const again = (): void => void follow();
  setTimeout(
    () => (document.hidden ? document.addEventListener('visibilitychange', again, { once: true }) : again()),
    ASK_EVERY,
  );
  render();
}

search.addEventListener('input', () => {
  choices.query = search.value;
  render();
});
search.addEventListener('change', () => {
  history.replaceState(null, '', search.value ? `?q=${encodeURIComponent(search.value)}` : location.pathname);
});

document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.select();
  search.focus();
});

document.addEventListener('click', ({ target }) => {
  const { switch: name, more } = (target instanceof Element ? target.closest('button')?.dataset : undefined) ?? {};
  if (name && !choices.switches.delete(name)) choices.switches.add(name);
  if (more) choices.more.set(more, (choices.more.get(more) ?? 0) + 1);
  render();
});

render();
void follow();
