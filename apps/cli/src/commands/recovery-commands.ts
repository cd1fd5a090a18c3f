import type { Command } from 'commander';

type AddOptions = (command: Command) => Command;

export function addRecoveryCommands(program: Command, withGateway: AddOptions, withJson: AddOptions): void {
  withJson(program.command('reconcile'))
    .description("compare a period with the provider's own list; fails on a difference")
    .argument('<provider>', 'such as stripe')
    .requiredOption('--from <time>', 'a date or a time, such as 2027-01-31')
    .requiredOption('--to <time>', 'the last day or second of the period')
    .option('--timezone <zone>', 'for times that name none (default: UTC)')
    .option('--repair', "take the provider's word where Paybelt lacks it")
    .option('--adopt', 'repair, and also add the charges that were made outside Paybelt')
    .action(async (provider, options) => (await import('./reconcile.js')).reconcile(provider, options));

  const load = (): Promise<typeof import('./recovery.js')> => import('./recovery.js');
  const periods = program.command('suspect-periods').description('list or close the times of lost commits');
  withGateway(periods.command('list', { isDefault: true }))
    .description('show each period, and what is still to do (the default)')
    .action(async (options) => (await load()).listSuspectPeriods(options));
  withGateway(periods.command('close <id>'))
    .description('say that all is done')
    .action(async (id, options) => (await load()).closeSuspectPeriod(id, options));
  withJson(program.command('discard-commits'))
    .description("delete Redis's copies of recent commits, for a restore that is meant to go back")
    .option('--yes', 'confirm that what MySQL lacks of them is lost')
    .action(async (options) => (await load()).discardCommits(options));
}
