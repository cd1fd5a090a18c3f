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
    { tls: {}, checksDisk: false, checksEviction: true, waitsForReplicas: true },
  ],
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
  ['redis://:secret@h?durability=some', 'one of full, disk, replicas, none'],
  ['redis://:secret@h?ca=file', 'rediss'],
  ['redis+sentinel://:secret@h', "primary's name"],
  ['redis+cluster://:secret@h/1', 'database number'],
])('refuses %s without quoting it', (url, fault) => {
  expect(() => parseAddress(url)).toThrow(fault);
  expect(() => parseAddress(url)).not.toThrow('secret');
});
