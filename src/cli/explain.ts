import type { Command } from 'commander';
import { InputError } from '../system/errors.js';

export function define(command: Command): void {
  command.action(() => {
    throw new InputError('this build does not have the explain command');
  });
}
