import { stringAt, stringsAt } from '../system/shape.js';
import type { Container } from './pods.js';

const SERVERS = [
  {
    name: 'Redis',
    image: /^(redis|valkey)(-stack|-stack-server|-cluster|-sentinel)?$/,
    program: /(redis|valkey)-(server|sentinel)/,
  },
  { name: 'PostgreSQL', image: /^postgres(ql)?$/, program: /postgres/ },
  { name: 'MySQL', image: /^(mysql|mariadb)$/, program: /mysqld|mariadbd/ },
  { name: 'MongoDB', image: /^mongo(db)?$/, program: /mongod/ },
  { name: 'RabbitMQ', image: /^rabbitmq$/, program: /rabbitmq-server/ },
].map((server) => ({
  ...server,
  // Where a shell would take it for a command, not for a host or a user of that name.
  inScript: new RegExp(
    `(?:^|[\\n;&|(]|\\bexec|\\bthen|entrypoint\\.sh)[ \\t]*(?:[\\w./-]*/)?(?:${server.program.source})(?=\\s|$)`,
  ),
}));

export function commandOf({ fields }: Container): string[] {
  return [...stringsAt(fields, 'command'), ...stringsAt(fields, 'args')];
}

/** The well-known server that a container runs. Its image alone proves little, since clients use it for its tools. */
export function serverProgramOf(container: Container): string | undefined {
  const words = commandOf(container);
  if (words.some((word) => /(?:^|[\s"'])--requirepass\b/.test(word))) return 'Redis';
  const image = (stringAt(container.fields, 'image') ?? '').replace(/@.*/, '').split('/').at(-1)?.split(':')[0] ?? '';
  const [first = '-'] = words;
  const usualStart = first.startsWith('-') || first.endsWith('.conf');
  const scripts = words.filter((_, index) => index === 0 || /^-\w*c$|entrypoint\.sh$/.test(words[index - 1] ?? ''));
  return SERVERS.find(
    (server) =>
      scripts.some((script) => server.inScript.test(script)) ||
      (server.image.test(image) &&
        (usualStart || scripts.some((script) => /\/start-(master|replica|node|sentinel)\.sh/.test(script)))),
  )?.name;
}
