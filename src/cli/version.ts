import type { Command } from 'commander';
import { VERSION } from '../system/version.js';

export function define(command: Command): void {
  command.option('--short', 'only the number').action(({ short }: { short?: boolean }) => {
    const { version, platform, arch } = process;
    process.stdout.write(short ? `${VERSION}\n` : `lockstep ${VERSION}\nNode.js ${version} on ${platform}/${arch}\n`);
  });
}
