import ipaddr from 'ipaddr.js';

export type AddressRange = [ipaddr.IPv4 | ipaddr.IPv6, number];

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');
// Azure serves its hosts' platform services from an address that looks public.
const PLATFORM_SERVICES = ipaddr.parseCIDR('168.63.129.16/32');

/** A comma-separated list of ranges, or of single addresses. */
export function parseRanges(list: string): AddressRange[] {
  return list
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((text) => {
      const range = text.includes('/') ? text : `${text}/${text.includes(':') ? 128 : 32}`;
      if (!ipaddr.IPv4.isValidCIDRFourPartDecimal(range) && !ipaddr.IPv6.isValidCIDR(range)) {
        throw new Error(`"${text}" is not a range such as 10.1.0.0/16`);
      }
      return ipaddr.parseCIDR(range);
    });
}

/** Whether a delivery may connect to this IP address: a public one, or one in an allowed range. */
export function mayConnect(text: string, allowed: AddressRange[]): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = destination(text);
  if (allowed.some((range) => isIn(address, range))) return true;
  if (address.range() !== 'unicast') return false;
  return address.kind() === 'ipv6' ? isIn(address, GLOBAL_IPV6) : !isIn(address, PLATFORM_SERVICES);
}

/** An IPv6 address that only wraps an IPv4 address is judged as that. */
function destination(text: string): ipaddr.IPv4 | ipaddr.IPv6 {
  const address = ipaddr.process(text);
  return isIn(address, NAT64) ? ipaddr.fromByteArray(address.toByteArray().slice(12)) : address;
}

function isIn(address: ipaddr.IPv4 | ipaddr.IPv6, range: AddressRange): boolean {
  return address.kind() === range[0].kind() && address.match(range);
}
