import { cp, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { openDatabase } from '../../support/database.js';
import { type PrivateMysql, startTestMysql } from '../../support/servers.js';
import { until } from '../../support/until.js';
import { freeze, WAIT_LIMIT_MS } from '../faults/fault.js';

const ARGS = ['--log-output=TABLE'];
/** The logs lie outside the data folder, which is copied from one server to the other. */
const REPLICATION_ARGS = ['--log-bin=../log-bin', '--relay-log=../log-relay', '--innodb-log-file-size=32M'];
/** The dynamic loader fills in `$LIB`. */
const FAKETIME = '/usr/$LIB/faketime/libfaketimeMT.so.1';

const query = (server: PrivateMysql, sql: string) => openDatabase(server.url).query(sql);
const folderOf = (server: PrivateMysql) => dirname(server.logFile);

/** A MariaDB primary and, if it is wanted, an asynchronous replica. The two change places at each failover. */
export class MysqlPair {
  primary!: PrivateMysql;
  replica?: PrivateMysql;
  failovers = 0;
  /** Where the apps' proxies lead. A failover changes its port. */
  address!: URL;

  async start({ hasReplica }: { hasReplica: boolean }) {
    const argsOf = (id: number) => [
      ...ARGS,
      ...(hasReplica ? [...REPLICATION_ARGS, `--server-id=${id}`] : []),
    ];
    this.primary = await startTestMysql({ args: argsOf(1) });
    this.address = Object.assign(new URL(this.primary.url), { username: 'app' });
    if (!hasReplica) return;
    this.replica = await startTestMysql({ args: argsOf(2), password: this.primary.password });
    await this.follow(await this.logEnd());
  }

  get servers(): PrivateMysql[] {
    return [this.primary, this.replica].filter((server) => server !== undefined);
  }

  /** Once the replica has caught up, it gets nothing more. It lags by as long as this lasts. */
  async holdReplication() {
    const { File, Position } = await this.logEnd();
    await query(this.replica!, 'START SLAVE');
    await query(this.replica!, `DO MASTER_POS_WAIT('${File}', ${Position}, ${WAIT_LIMIT_MS / 1000})`);
    await query(this.replica!, 'STOP SLAVE IO_THREAD');
  }

  /** Kills the primary, and makes the replica ready for writes. `address` still leads to the dead server. */
  async promote() {
    const [old, promoted] = [this.primary, this.replica!];
    await old.kill();
    const hasAppliedAll = async () =>
      (await query(promoted, 'SHOW SLAVE STATUS'))[0].Slave_SQL_Running_State.includes('has read all');
    await until(hasAppliedAll, { timeout: WAIT_LIMIT_MS, what: 'the replica to apply its relay log' });
    await query(promoted, 'STOP SLAVE');
    await query(promoted, 'RESET SLAVE ALL');
    [this.primary, this.replica] = [promoted, old];
    this.failovers++;

    // The files of a stopped process are what a crash would leave, so the old primary can start from a copy.
    for (const name of await readdir(folderOf(old))) {
      if (name === 'data' || name.startsWith('log-'))
        await rm(join(folderOf(old), name), { recursive: true });
    }
    await freeze(promoted);
    const filter = (file: string) => !/\.(sock|pid)$/.test(file);
    await cp(join(folderOf(promoted), 'data'), join(folderOf(old), 'data'), { recursive: true, filter });
    promoted.thaw();
  }

  /** Leads the apps to the promoted server, and starts the other as its replica, with a clock that is so far off. */
  async resume(skewSeconds: number) {
    const logEnd = await this.logEnd();
    this.address.port = String(this.primary.port);
    const offset = `${skewSeconds < 0 ? '' : '+'}${skewSeconds}`;
    const skew = skewSeconds
      ? { LD_PRELOAD: FAKETIME, FAKETIME: offset, FAKETIME_DONT_FAKE_MONOTONIC: '1' }
      : {};
    // A server takes this process's environment, and is spawned before `start` first waits.
    Object.assign(process.env, skew);
    const started = this.replica!.start();
    for (const name of Object.keys(skew)) delete process.env[name];
    await started;
    const earliest = Math.floor(Date.now() / 1000);
    const [{ now }] = await query(this.replica!, 'SELECT UNIX_TIMESTAMP() AS now');
    const unskewed = now - skewSeconds;
    if (unskewed < earliest - 1 || unskewed > Date.now() / 1000)
      throw new Error('--skew needs the package faketime');
    await this.follow(logEnd);
  }

  async stop() {
    await Promise.all(this.servers.map((server) => server.stop()));
  }

  private async logEnd() {
    return (await query(this.primary, 'SHOW MASTER STATUS'))[0];
  }

  private async follow({ File, Position }: Record<string, string>) {
    const { port, password } = this.primary;
    await query(
      this.replica!,
      `CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ${port}, MASTER_USER = 'paybelt',
         MASTER_PASSWORD = '${password}', MASTER_LOG_FILE = '${File}', MASTER_LOG_POS = ${Position},
         MASTER_USE_GTID = no, MASTER_CONNECT_RETRY = 1`,
    );
    await query(this.replica!, 'START SLAVE');
  }
}
