import { readFileSync } from 'node:fs';
import { MANAGED_HOSTS, managedHostOf } from './managed-hosts.js';

it.each([
  ['rediss://master.shop.abc123.euw1.cache.amazonaws.com:6379', 'ElastiCache'],
  ['rediss+cluster://clustercfg.shop.abc123.memorydb.eu-west-1.amazonaws.com:6379', 'MemoryDB'],
  ['rediss://:key@shop.westeurope.redis.azure.net:10000', 'Azure'],
  ['rediss://:key@shop.redis.cache.windows.net:6380', 'Azure'],
  ['redis://default:pw@redis-12345.c1.eu-west-1-2.ec2.redns.redis-cloud.com:12345', 'Redis Cloud'],
  ['rediss://default:pw@calm-cod-12345.upstash.io:6379', 'Upstash'],
  ['rediss://:pw@ec2-192-0-2-1.compute-1.amazonaws.com:12345', 'Heroku'],
  ['mysql://u:pw@shop.cluster-abc123.eu-west-1.rds.amazonaws.com/shop', 'Aurora'],
  ['mysql://u:pw@shop.abc123.eu-west-1.rds.amazonaws.com/shop', 'RDS'],
  ['mysql://u:pw@ec2-192-0-2-1.compute-1.amazonaws.com/shop', undefined],
  ['redis://127.0.0.1:6379', undefined],
])('takes %s for %s', (url, name) => expect(managedHostOf(url)?.name).toBe(name));

it('advises the parameters that the manual gives for each host', () => {
  const rows = readFileSync('docs/deployment.md', 'utf8').split('\n');
  for (const { name, advice } of MANAGED_HOSTS) {
    const row = rows.find((line) => new RegExp(`^- \\*\\*\\[${name}`).test(line));
    for (const [parameter] of advice.matchAll(/(?<=[?&])\w+=\w*/g)) expect(row).toContain(parameter);
  }
});
