import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TcpProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { type Fault, freeze, onTraffic, WAIT_LIMIT_MS } from './fault.js';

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

export const MYSQL_FAILOVER: Fault = {
  name: 'mysql-failover',
  // A fault of Redis can cost it the copies.
  touches: ['mysql', 'redis'],
  async inject(context) {
    const { deployment, random, limits } = context;
    const { mysqlPair } = deployment;
    const head = async () => (await deployment.database.query('SELECT * FROM event_log_head'))[0];
    await mysqlPair.holdReplication();
    // The lags go round eleven steps from the longest to none, in which each order of magnitude is as common as the next.
    const step = (4 * mysqlPair.failovers) % 11;
    const heldAt = performance.now();
    await Promise.all([
      sleep((limits.lag + 1) ** (1 - step / 10) - 1),
      // However slow the machine is, the longest lag takes away a payment that a client has heard of.
      step === 0 && context.untilAnnounced(),
    ]);
    const lag = Math.round(performance.now() - heldAt);
    const before = await head();
    const links = await deployment.database.query('SELECT position FROM commit_links');
    await mysqlPair.promote();
    const { commit_position } = await head();
    const lost = links.filter(({ position }) => Number(position) > Number(commit_position)).length;

    const skew = random.between(-limits.skew, limits.skew);
    const isHealed = async () => (await head()).epoch > before.epoch;
    await Promise.all([
      mysqlPair.resume(skew),
      context.time('commitsBackMs', () =>
        until(isHealed, { timeout: WAIT_LIMIT_MS, interval: 50, what: 'healing' }),
      ),
    ]);
    await context.timeNextRow();
    await context.hold();
    const healed = Math.round(context.figures.commitsBackMs!);
    return `the replica lagged by ${lag} ms and lacked ${lost} commits or more, healed in ${healed} ms; the next one's clock is ${skew} s off`;
  },
};

export const MYSQL_FAULTS: Fault[] = [
  MYSQL_FAILOVER,
  {
    name: 'mysql-kill',
    touches: ['mysql'],
    async inject(context) {
      const { mysql } = context.deployment;
      await mysql.kill();
      assert(!mysql.running);
      await context.holdWhileIntakeGoesOn();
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
      await context.holdWhileIntakeGoesOn();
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
      await context.holdWhileIntakeGoesOn();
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
