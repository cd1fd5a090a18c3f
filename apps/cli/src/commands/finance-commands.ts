import { type Command, Option } from 'commander';

type AddOptions = (command: Command) => Command;

export function addFinanceCommands(program: Command, withGateway: AddOptions, withJson: AddOptions): void {
  withGateway(program.command('import'))
    .description('record the payments of a CSV file; never charges, and adds only what is new')
    .argument('<file>', 'the file; - reads standard input')
    .option('--dry-run', 'check and count the rows, and import none')
    .option('--map <column=field>', 'say which field a column holds; can be repeated', collect)
    .option('--timezone <zone>', 'for dates and times that name none, such as Europe/Berlin')
    .addOption(
      new Option('--date-order <order>', 'whether the day, the month or the year comes first').choices([
        'dmy',
        'mdy',
        'ymd',
      ]),
    )
    .addOption(new Option('--decimal <mark>', 'the decimal mark').choices(['.', ',']))
    .option('--encoding <name>', 'such as windows-1252 (default: utf-8)')
    .option('--currency <code>', 'for rows that name no currency')
    .option('--date <date>', 'for rows that have no date, such as 2027-01-31')
    .option('--mode <mode>', 'for rows that name no payment mode, such as CASH')
    .option(
      '--paid-status <word>',
      'a status that means paid; other unknown ones are skipped; can be repeated',
      collect,
    )
    .option('--skip-outgoing', 'skip rows in which money goes out, or none moves')
    .option('--import-lookalikes', 'import rows that were skipped as they resemble a stored payment')
    .action(async (file, options) => (await import('./import.js')).importFile(file, options));
  withJson(program.command('totals'))
    .description('check the totals in DATABASE_URL against the payments; fails if they differ')
    .option('--rebuild', 'correct them, while payments go on being stored')
    .action(async (options) => (await import('./totals.js')).totals(options));
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
