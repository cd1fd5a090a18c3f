import assert from 'node:assert/strict';
import type { TcpProxy } from '../../support/tcp-proxy.js';
import { type Fault, freeze, onTraffic, type FaultContext } from './fault.js';

const COMMIT = /\bCOMMIT\b/;
const READ_ONLY_ERROR = 1290;

function breakLinksAtCommit(name: string, breakIt: (link: TcpProxy) => void, seen: string): Fault {
  return {
    name,
    touches: ['mysql', 'processors'],
    async inject(context) {
      const links = context.deployment.processors.map(({ mysqlLink }) => mysqlLink);
      await onTraffic(links, COMMIT, breakIt);
      await context.hold();
      for (const link of links) link.heal();
      await context.timeNextRow();
      return seen;
    },
  };
}

/** Holds the fault at least until the gateways have accepted payments without MySQL. */
async function holdOutage(context: FaultContext) {
  await Promise.all([context.hold(), context.untilAccepting()]);
}

export const MYSQL_FAULTS: Fault[] = [
  {
    name: 'mysql-kill',
    touches: ['mysql'],
    async inject(context) {
      const { mysql } = context.deployment;
      await mysql.kill();
      assert(!mysql.running);
      await holdOutage(context);
      await mysql.restart();
      await context.timeNextRow();
      return 'intake went on while MySQL was dead';
    },
  },
  {
    name: 'mysql-freeze',
    touches: ['mysql'],
    async inject(context) {
      const { mysql } = context.deployment;
      await freeze(mysql);
      await holdOutage(context);
      mysql.thaw();
      await context.timeNextRow();
      return 'intake went on while MySQL was stopped';
    },
  },
  {
    name: 'mysql-read-only',
    touches: ['mysql'],
    async inject(context) {
      const { database, appDatabase } = context.deployment;
      await database.query('SET GLOBAL read_only = ON');
      await assert.rejects(appDatabase.query('DELETE FROM payments WHERE FALSE'), { errno: READ_ONLY_ERROR });
      await holdOutage(context);
      await database.query('SET GLOBAL read_only = OFF');
      await context.timeNextRow();
      return "MySQL refused the apps' account, and intake went on";
    },
  },
  breakLinksAtCommit('mysql-commit-reply-dropped', (link) => link.dropReplies(), 'a COMMIT got no reply'),
  breakLinksAtCommit(
    'mysql-silent-after-commit',
    (link) => link.silence(),
    'the link fell silent after a COMMIT',
  ),
];
