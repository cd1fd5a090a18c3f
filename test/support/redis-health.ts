import type { PrivateRedis } from './servers.js';

/** Whether a member of a Cluster knows of all replicas, and of no failure. */
export async function seesHealthyCluster(server: PrivateRedis, replicas: number) {
  const nodes = await server.command('CLUSTER', 'NODES');
  const knowsAll = (nodes.match(/slave/g) ?? []).length === replicas && !/fail|handshake/.test(nodes);
  return knowsAll && (await server.command('CLUSTER', 'INFO')).includes('cluster_state:ok');
}

/** Whether a Sentinel knows the primary, its two peers and all replicas, and could fail over to any of them. */
export async function seesHealthyGroup(sentinel: PrivateRedis, primaryPort: number, replicas: number) {
  const known = await sentinel.command('SENTINEL', 'REPLICAS', 'main');
  const [, port] = (await sentinel.command('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'main')).split('\n');
  const peers = (await sentinel.command('SENTINEL', 'SENTINELS', 'main')).match(/^flags\nsentinel$/gm);
  const usable = known.match(/^flags\nslave$[^]*?^master-link-status\nok$/gm);
  return Number(port) === primaryPort && peers?.length === 2 && usable?.length === replicas;
}
