// argocd-image-updater's `template`: shows a commit message for an example update.
import type { Command } from 'commander';
import { parseReference } from '../image/reference.js';
import { stringMap } from '../patterns/go-template.js';
import { readTextFile } from '../system/text-file.js';
import { compile, defaultMessage } from '../update/write/messages.js';

const APPLICATION = 'example-app';
const [OLD, NEW] = [{ tag: '1.0.0' }, parseReference('registry.example/team/api:1.0.1')];

export function define(command: Command): void {
  command.argument('[file]', 'a Go template, as for --git-commit-message-path (default: the built-in message)');
  command.action(async (file: string | undefined) => {
    const text = file === undefined ? '' : readTextFile(file).text.trim();
    const change = { Image: NEW.path, OldTag: OLD.tag, NewTag: NEW.tag, Labels: stringMap({}) };
    const message = text
      ? (await compile(text, file ?? '')).render({ AppName: APPLICATION, AppChanges: [change] })
      : defaultMessage([{ slot: { job: { name: APPLICATION }, current: OLD }, next: NEW }]);
    process.stdout.write(`${message.trimEnd()}\n`);
  });
}
