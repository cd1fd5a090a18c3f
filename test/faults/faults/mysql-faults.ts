import assert from 'node:assert/strict';
import type { TcpProxy } from '../../support/tcp-proxy.js';
import { type Fault, freeze, onTraffic, type Scene } from './fault.js';

const COMMIT = /\bCOMMIT\b/;
const READ_ONLY_ERROR = 1290;

function spoilLinksAtCommit(name: string, spoil: (link: TcpProxy) => void, seen: string): Fault {
  return {
    name,
    touches: ['mysql', 'processors'],
    async strike(scene) {
      const links = scene.deployment.processors.map(({ mysqlLink }) => mysqlLink);
      await onTraffic(links, COMMIT, spoil);
      await scene.hold();
      for (const link of links) link.heal();
      await scene.timeNextRow();
      return seen;
    },
  };
}

/** Holds the fault at least until the gateways have accepted payments without MySQL. */
async function holdOutage(scene: Scene) {
  await Promise.all([scene.hold(), scene.untilAccepting()]);
}

export const MYSQL_FAULTS: Fault[] = [
  {
    name: 'mysql-kill',
    touches: ['mysql'],
    async strike(scene) {
      const { mysql } = scene.deployment;
      await mysql.kill();
      assert(!mysql.running);
      await holdOutage(scene);
      await mysql.restart();
      await scene.timeNextRow();
      return 'intake went on while MySQL was dead';
    },
  },
  {
    name: 'mysql-freeze',
    touches: ['mysql'],
    async strike(scene) {
      const { mysql } = scene.deployment;
      await freeze(mysql);
      await holdOutage(scene);
      mysql.thaw();
      await scene.timeNextRow();
      return 'intake went on while MySQL was stopped';
    },
  },
  {
    name: 'mysql-read-only',
    touches: ['mysql'],
    async strike(scene) {
      const { database, appDatabase } = scene.deployment;
      await database.query('SET GLOBAL read_only = ON');
      await assert.rejects(appDatabase.query('DELETE FROM payments WHERE FALSE'), { errno: READ_ONLY_ERROR });
      await holdOutage(scene);
      await database.query('SET GLOBAL read_only = OFF');
      await scene.timeNextRow();
      return "MySQL refused the apps' account, and intake went on";
    },
  },
  spoilLinksAtCommit('mysql-commit-reply-dropped', (link) => link.dropReplies(), 'a COMMIT got no reply'),
  spoilLinksAtCommit(
    'mysql-silent-after-commit',
    (link) => link.silence(),
    'the link fell silent after a COMMIT',
  ),
];
