// docs/flags.md is made from the commands' definitions. To write it again: npm test -- --update flags
import { join } from 'node:path';
import { Command } from 'commander';
import { format, resolveConfig } from 'prettier';
import { expect, test } from 'vitest';
import { COMMANDS } from '../../../src/cli/commands.js';
import { groupBy } from '../../../src/system/collections.js';
import { ROOT } from '../../support/cli.js';
import { PAGES, readPage } from '../../support/manual.js';

const commands = await Promise.all(
  Object.entries(COMMANDS).map(async ([name, { summary, load }]) => {
    const command = new Command(name).description(summary).helpOption(false);
    (await load()).define(command);
    return command;
  }),
);

const code = (text) => `\`${text.replaceAll('|', '\\|')}\``;
const plain = (text) => text.replace(/[|*_<]/g, '\\$&');
const table = (titles, rows) => [titles, titles.map(() => '-'), ...rows].map((row) => `| ${row.join(' | ')} |`);
const anchorOf = (names) => `#${names.join('-')}`;

function page() {
  const uses = commands.flatMap((command) => {
    const help = command.createHelp();
    return help.visibleOptions(command).map((option) => {
      return { name: command.name(), row: [code(option.flags), plain(help.optionDescription(option))] };
    });
  });
  const flags = [...groupBy(uses, ({ row }) => row.join()).values()].map((same) => {
    return { row: same[0].row, names: same.map(({ name }) => name) };
  });
  const sections = [...groupBy(flags, ({ names }) => names.join()).values()];
  const overview = commands.map((command) => {
    const own = sections.map(([{ names }]) => names).filter((names) => names.includes(command.name()));
    const usage = `${command.name()} ${command.usage().replace('[options]', '').trim()}`.trim();
    const links = own.map((names, index) => `[${index + 1}](${anchorOf(names)})`).join(', ');
    return [code(usage), plain(command.description()), links];
  });
  return [
    '# Commands and flags',
    '',
    '`lockstep COMMAND --help` prints all the flags of one command. Here each flag stands once, under the commands that',
    'take it. A duration looks like `500ms`, `30s`, `1h30m` or `3d`. A flag wins over its environment variable.',
    '',
    ...table(['Command', 'Does', 'Tables of flags'], overview),
    ...sections.flatMap((section) => [
      `\n## ${section[0].names.map(code).join(', ')}\n`,
      ...table(
        ['Flag', 'Meaning'],
        section.map(({ row }) => row),
      ),
    ]),
  ].join('\n');
}

test('the reference has every flag, as --help describes it', async () => {
  const filepath = join(ROOT, 'docs/flags.md');
  await expect(await format(page(), { ...(await resolveConfig(filepath)), filepath })).toMatchFileSnapshot(filepath);
});

test('every command line in the manual names only flags that its command has', () => {
  const lines = ['README.md', ...PAGES].flatMap((path) => [
    ...readPage(path).matchAll(/\blockstep ([a-z-]+)([^`#\n]*)/g),
  ]);
  const given = lines.flatMap(([, name, rest]) => {
    const command = commands.find((one) => one.name() === name);
    const flags = command ? (rest.split(' -- ')[0].match(/(?<=[ [(])--?[a-zA-Z][\w-]*/g) ?? []) : [];
    return flags.map((flag) => {
      const known = flag === '--help' || command.options.some(({ long, short }) => [long, short].includes(flag));
      return { line: `${name} ${flag}`, known };
    });
  });
  expect(given.length).toBeGreaterThan(30);
  expect(given.filter(({ known }) => !known)).toEqual([]);
});
