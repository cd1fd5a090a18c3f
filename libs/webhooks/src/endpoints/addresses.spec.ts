import fc from 'fast-check';
import { mayConnect, parseRanges } from './addresses.js';

describe('the addresses that a delivery may connect to', () => {
  it.each(['8.8.8.8', '172.32.0.1', '100.128.0.1', '2606:4700::1111', '::ffff:8.8.8.8', '64:ff9b::808:808'])(
    'include %s',
    (address) => expect(mayConnect(address, [])).toBe(true),
  );

  it.each(
    `0.0.0.0 0.1.2.3 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254
     100.100.100.200 168.63.129.16 192.0.0.192 192.0.2.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
     :: ::1 ::7f00:1 fe80::1 fe80::1%eth0 fec0::1 fd00:ec2::254 ff02::1 2001:db8::1 2001::1 2002:7f00:1::
     64:ff9b:1::1 ::ffff:0:7f00:1 2130706433 0x7f.1 example.com`.split(/\s+/),
  )('exclude %s', (address) => expect(mayConnect(address, [])).toBe(false));

  it('are the same however IPv6 wraps them', () => {
    const allowed = parseRanges('10.0.0.0/9');
    fc.assert(
      fc.property(fc.ipV4(), fc.constantFrom('::ffff:', '64:ff9b::'), (address, wrapper) => {
        expect(mayConnect(wrapper + address, allowed)).toBe(mayConnect(address, allowed));
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('include the allowed ranges, and nothing beside them', () => {
    const allowed = parseRanges(' 10.1.0.0/16, fd12::/16,127.0.0.1 ');
    const addresses = ['10.1.255.255', 'fd12::1', '127.0.0.1', '10.2.0.0', 'fd13::1', '127.0.0.2'];
    expect(addresses.filter((address) => mayConnect(address, allowed))).toEqual(addresses.slice(0, 3));
  });

  it.each(['10.0.0.0/33', 'localhost', '10/8', '010.0.0.0/8'])('cannot be widened by %s', (range) => {
    expect(() => parseRanges(range)).toThrow(range);
  });
});
