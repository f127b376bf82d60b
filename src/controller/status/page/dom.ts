// Describes elements, and brings the document in line by changing only what differs, so that scroll, focus and
// selection survive an update. Text only ever goes into text nodes and attribute values.
import { printable } from '../../../system/words.js';

type Attributes = Record<string, string | undefined>;

export interface View {
  tag: string;
  attributes: Attributes;
  children: (View | string)[];
}

export type Child = View | string | false | undefined | readonly Child[];

/** `name` is a tag, then its classes: `span.badge.error`. The attribute `data-key` tells siblings apart. */
export function h(name: string, attributes: Attributes, ...children: Child[]): View {
  const [tag = '', ...classes] = name.split('.');
  return { tag, attributes: { class: classes.join(' ') || undefined, ...attributes }, children: flattened(children) };
}

function flattened(child: Child): (View | string)[] {
  if (!child) return [];
  return typeof child === 'string' || 'tag' in child ? [child] : child.flatMap(flattened);
}

export function draw(parent: Element, content: Child): void {
  const views = flattened(content);
  const old = [...parent.childNodes];
  const oldKeys = numbered(
    old.map((node) => (node instanceof HTMLElement ? `${node.localName} ${node.dataset.key}` : '')),
  );
  const keys = numbered(
    views.map((view) => (typeof view === 'string' ? '' : `${view.tag} ${view.attributes['data-key']}`)),
  );
  const byKey = new Map(old.map((node, index) => [oldKeys[index], node]));
  const wanted = new Set<string | undefined>(keys);
  for (const [key, node] of byKey) if (!wanted.has(key)) node.remove();

  let next = parent.firstChild;
  for (const [index, view] of views.entries()) {
    const node = byKey.get(keys[index]) ?? (typeof view === 'string' ? new Text() : document.createElement(view.tag));
    update(node, view);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function numbered(keys: readonly string[]): string[] {
  const counts = new Map<string, number>();
  return keys.map((key) => `${counts.set(key, (counts.get(key) ?? 0) + 1).get(key)} ${key}`);
}

function update(node: ChildNode, view: View | string): void {
  if (typeof view === 'string') {
    if (node.textContent !== printable(view)) node.textContent = printable(view);
  } else if (node instanceof Element) {
    for (const name of node.getAttributeNames()) if (view.attributes[name] === undefined) node.removeAttribute(name);
    for (const [name, value] of Object.entries(view.attributes))
      if (value !== undefined && node.getAttribute(name) !== value) node.setAttribute(name, value);
    draw(node, view.children);
  }
}
