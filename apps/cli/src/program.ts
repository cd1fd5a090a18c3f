import { createRequire } from 'node:module';
import { Command } from 'commander';
import { addFinanceCommands } from './commands/finance-commands.js';
import { addRecoveryCommands } from './commands/recovery-commands.js';
import { httpUrl, positiveInteger } from './terminal/arguments.js';

const { version } = createRequire(import.meta.url)('../../../../package.json') as { version: string };

const EPILOGUE = `
Settings come from the environment and from .env. The operator's commands use the first admin's key there.

Exit codes: 0 done, 1 failed or found a problem, 2 wrong usage, 3 no answer from the gateway.`;

/** Each command loads its own code when it runs, so that none waits for, or holds in memory, another's. */
export function buildProgram(): Command {
  const program = new Command('paybelt')
    .description('Payment and webhook intake that never loses or doubles a payment.')
    .version(version)
    .addHelpText('after', EPILOGUE)
    .exitOverride();
  addRunCommands(program.commandsGroup('Run:'));
  addOperatorCommands(program.commandsGroup('Operate:'));
  addTrialCommands(program.commandsGroup('Try:'));
  return program;
}

function addRunCommands(program: Command): void {
  program
    .command('up')
    .description('run everything on this machine: Redis, MySQL, a gateway and a processor')
    .option('--install', "install Redis and MySQL from the system's packages if they are missing")
    .action(async (options) => (await import('./up/up.js')).up(options));
  withJson(program.command('migrate'))
    .description('create or upgrade the schema in DATABASE_URL')
    .action(async (options) => (await import('./commands/migrate.js')).migrate(options));
  program
    .command('gateway')
    .description('run one replica of the HTTP gateway')
    .action(async () => (await import('./commands/replica.js')).runGateway());
  program
    .command('processor')
    .description('run one replica of the processor')
    .action(async () => (await import('./commands/replica.js')).runProcessor());
}

function addOperatorCommands(program: Command): void {
  withGateway(program.command('status'))
    .description('show whether the servers are up and the queues keep up; fails if not')
    .option('--dismiss-restore', 'dismiss the notice that MySQL went back in time')
    .action(async (options) => (await import('./commands/status.js')).status(options));
  withGateway(program.command('payment'))
    .description('look up a payment and its timeline')
    .argument('<query>', 'a name, amount, reference, metadata value, idempotency key, id or provider id')
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(async (query, options) => (await import('./commands/payment.js')).payment(query, options));
  addFinanceCommands(program, withGateway, withJson);
  addRecoveryCommands(program, withGateway, withJson);
  addPaymentChangeCommands(program);
  withGateway(program.command('redact <id>'))
    .description("erase the payer's name and the metadata from a payment and its copies")
    .option('--yes', 'confirm that they are gone for ever')
    .action(async (id, options) => (await import('./commands/redact.js')).redact(id, options));
  addDeadLetterCommands(
    program.command('dead-letters').description('list, replay or discard failed messages'),
  );
  addSubscriptionCommands(
    program.command('subscriptions').description('list, purge or unbind subscriptions'),
  );
  withJson(program.command('doctor'))
    .description('check that Redis and MySQL are set up to keep what they accept')
    .action(async (options) => (await import('./doctor/doctor.js')).doctor(options));
  withJson(program.command('key'))
    .description('make a key for API_KEYS, ADMIN_KEYS or SECRETS_KEY')
    .action(async (options) => (await import('./commands/key.js')).key(options));
}

function addPaymentChangeCommands(program: Command): void {
  const load = (): Promise<typeof import('./commands/payment-changes.js')> =>
    import('./commands/payment-changes.js');
  const change = (name: string): Command =>
    withGateway(program.command(name))
      .argument('<id>', "the payment's id")
      .option('--no-wait', 'do not wait up to 30 s for the outcome');
  change('refund')
    .description('refund all or part of a payment')
    .requiredOption('--key <key>', 'names this refund, so that running the command again cannot refund twice')
    .option('--amount <amount>', 'such as 20.50 (default: all that is left)')
    .option('--reason <text>', 'why')
    .action(async (id, options) => (await load()).refund(id, options));
  change('capture')
    .description('collect an authorized payment')
    .option('--amount <amount>', 'such as 20.50 (default: all of it)')
    .action(async (id, options) => (await load()).capture(id, options));
  change('cancel')
    .description('cancel a payment that is authorized, requires action, or was recorded by mistake')
    .option('--reason <text>', 'why')
    .action(async (id, options) => (await load()).cancel(id, options));
}

function addDeadLetterCommands(parent: Command): void {
  const load = (): Promise<typeof import('./commands/dead-letters.js')> =>
    import('./commands/dead-letters.js');
  withGateway(parent.command('causes', { isDefault: true }))
    .description('count the dead letters of all queues by cause (the default)')
    .action(async (options) => (await load()).listCauses(options));
  withGateway(parent.command('list <queue>'))
    .description("show a queue's dead letters, newest first")
    .option('--cause <cause>', 'only those of one cause')
    .option('--limit <count>', 'how many to show', positiveInteger, 20)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(async (queue, options) => (await load()).listLetters(queue, options));

  const settling = (action: 'replay' | 'discard'): Command =>
    withGateway(parent.command(`${action} <queue> [ids...]`))
      .option('--cause <cause>', 'all of one cause')
      .option('--all', 'all of the queue')
      .action(async (queue, ids, options) => (await load()).settle(action, queue, ids, options));
  settling('replay').description('put dead letters back in their queue');
  settling('discard').description('delete dead letters for ever').option('--yes', 'confirm the loss');
}

function addSubscriptionCommands(parent: Command): void {
  const load = (): Promise<typeof import('./commands/subscriptions.js')> =>
    import('./commands/subscriptions.js');
  withGateway(parent.command('list', { isDefault: true }))
    .description('show each queue that is bound to an exchange (the default)')
    .action(async (options) => (await load()).listSubscriptions(options));
  withGateway(parent.command('purge <exchange> <queue>'))
    .description("delete a subscription's waiting messages")
    .option('--yes', 'confirm the loss')
    .action(async (exchange, queue, options) => (await load()).purge(exchange, queue, options));
  withGateway(parent.command('unbind <exchange> <queue>'))
    .description('end a subscription')
    .option('--purge', 'also delete all that its queue holds')
    .action(async (exchange, queue, options) => (await load()).unbind(exchange, queue, options));
}

function addTrialCommands(program: Command): void {
  withGateway(program.command('webhook'))
    .description("send a test webhook, signed as its source's provider would sign it")
    .argument('[source]', 'the NAME of a WEBHOOK_SOURCE_<NAME> setting', 'default')
    .option('--type <type>', 'the event type', 'test')
    .option('--id <id>', 'the delivery id (default: a new one)')
    .option('--body <file>', 'your own body; - reads standard input')
    .option('--content-type <type>', 'for a body that is not JSON')
    .action(async (source, options) => (await import('./commands/webhook.js')).webhook(source, options));
  withGateway(program.command('demo'))
    .description('send made-up payments, to see the console at work')
    .option('--count <count>', 'how many', positiveInteger, 1000)
    .option('--rate <count>', 'how many a second', positiveInteger, 100)
    .option('--force', 'also to a gateway that asks for keys; none is then charged')
    .action(async (options) => (await import('./commands/demo.js')).demo(options));
}

function withJson(command: Command): Command {
  return command.option('--json', 'print JSON');
}

function withGateway(command: Command): Command {
  return withJson(command).option(
    '--url <url>',
    'the gateway (default: HOST and PORT, or the running `up`)',
    httpUrl,
  );
}
