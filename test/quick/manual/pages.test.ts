import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { FINDING_CODES } from '../../../src/findings/types.js';
import { OWN_KEYS } from '../../../src/update/rules/extra-annotations.js';
import { ROOT } from '../../support/cli.js';
import { PAGES, readPage } from '../../support/manual.js';

const captured = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const prose = (page) => readPage(page).replace(/^ *```[^]+?```$/gm, '');

/** As GitHub makes them. */
const anchorsOf = (page) =>
  captured(prose(page), /^#+ (.+)/gm).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every finding code is listed', () => {
  const listed = captured(readPage('docs/output.md').split('## Finding codes')[1], /^\| `([\w-]+)`/gm);
  expect(listed.sort()).toEqual(Object.keys(FINDING_CODES).sort());
});

test("every annotation and label of Lockstep's is listed, and no other", () => {
  const files = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((name) => name.endsWith('.ts'));
  const named = files.flatMap((name) => captured(readPage(`src/${name}`), /'lockstep\/([a-z-]+)'/g));
  const listed = captured(readPage('docs/annotations.md'), /^\| `lockstep\/([a-z-]+)`/gm);
  expect(listed.sort()).toEqual([...new Set([...named, ...OWN_KEYS.wide])].sort());
});

test('the README links every page', () => {
  expect(PAGES.filter((page) => !readPage('README.md').includes(`](${page})`))).toEqual([]);
});

test('every link leads to a file, and to a heading that it has', () => {
  const broken = ['README.md', ...PAGES].flatMap((page) =>
    captured(prose(page), /\]\(([\w./#-]+)\)/g).flatMap((link) => {
      const [file, anchor] = link.split('#');
      const target = file ? join(dirname(page), file) : page;
      return existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});
