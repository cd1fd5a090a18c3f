import { parseAddress } from './address.js';

it.each([
  [' REDIS://Host ', { topology: 'single', endpoints: [{ port: 6379 }], db: 0, waitsForReplicas: false }],
  [
    'redis://me:p%40ss@[::1]:7000/2',
    { username: 'me', password: 'p@ss', endpoints: [{ host: '::1', port: 7000 }], db: 2 },
  ],
  ['redis://:p@ss@h', { password: 'p@ss', endpoints: [{ host: 'h' }] }],
  [
    'rediss://h?durability=Replicas',
    { tls: { checksCertificate: true }, durability: 'replicas', waitsForReplicas: true },
  ],
  ['rediss://h?ssl=Insecure', { tls: { checksCertificate: false } }],
  ['redis://h', { prefix: '', family: 0, durability: 'full' }],
  ['redis://h?prefix=shop-1&family=6&db=3', { prefix: 'shop-1', family: 6, db: 3 }],
  ['redis://h?durability=everysec', { durability: 'everysec', waitsForReplicas: false }],
  ['redis+cluster://h?durability=everysec', { waitsForReplicas: true }],
  ['unix:///run/redis.sock', { topology: 'single', endpoints: [{ path: '/run/redis.sock' }], db: 0 }],
  ['redis+unix://me:p@/a%20b/r.sock?db=2', { password: 'p', endpoints: [{ path: '/a b/r.sock' }], db: 2 }],
  ['redis+cluster://a:1,b:2', { endpoints: [{ host: 'a' }, { host: 'b', port: 2 }], waitsForReplicas: true }],
  [
    'redis+sentinel://a,b/main/1?sentinelPassword=s&durability=disk',
    {
      endpoints: [{ port: 26379 }, {}],
      db: 1,
      sentinel: { name: 'main', password: 's' },
      waitsForReplicas: false,
    },
  ],
])('reads %s', (url, address) => expect(parseAddress(url)).toMatchObject(address));

it.each([
  ['http://:secret@h', 'must have the form'],
  ['redis://:secret@h:port', 'malformed host or port'],
  ['redis://:secret@a,b', 'several hosts'],
  ['redis://:secret%@h', 'bare %'],
  ['redis://:secret@h?durabilty=none', 'unknown parameter "durabilty"'],
  ['redis://:secret@h?durability=some', 'one of full, everysec, disk, replicas, none'],
  ['redis://:secret@h?ca=file', 'rediss'],
  ['rediss://:secret@h?ca=/no/such/file', 'cannot be used: ENOENT'],
  ['rediss://:secret@h?cert=file', 'both cert and key'],
  ['rediss://:secret@h?ssl=false', 'true or insecure'],
  ['rediss://:secret@h?ssl=insecure&ca=file', 'would not be checked'],
  ['redis://:secret@h?prefix={a}', 'needs prefix to be'],
  ['redis://:secret@h?prefix=', 'needs prefix to be'],
  ['redis://:secret@h?family=5', 'one of 0, 4, 6'],
  ['redis://:secret@h/1?db=2', 'more than one database'],
  ['redis+sentinel://:secret@h', "primary's name"],
  ['redis+cluster://:secret@h/1', 'database number'],
])('refuses %s without quoting it', (url, fault) => {
  expect(() => parseAddress(url)).toThrow(fault);
  expect(() => parseAddress(url)).not.toThrow('secret');
});
