import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import type { buildConnector } from 'undici';
import { type AddressRange, mayConnect } from '../endpoints/addresses.js';
import { skipInterimResponses } from './interim-responses.js';

class AddressNotAllowedError extends Error {
  readonly code = 'address_not_allowed';
}

/** Opens sockets only to allowed addresses. The check sits in the socket's own look-up, so DNS cannot change its answer after it. */
export function guardedConnector(
  build: typeof buildConnector,
  allowed: AddressRange[],
  timeout: number,
): buildConnector.connector {
  // Look-ups run on a few threads. Sharing them keeps one slow name from taking all of those.
  const underWay = new Map<string, Promise<LookupAddress[]>>();
  const resolve = (host: string): Promise<LookupAddress[]> => {
    const addresses = underWay.get(host) ?? lookup(host, { all: true }).finally(() => underWay.delete(host));
    underWay.set(host, addresses);
    return addresses;
  };

  const guardedLookup: LookupFunction = (host, _options, done) => {
    resolve(host).then(
      (addresses) => {
        const usable = addresses.filter(({ address }) => mayConnect(address, allowed));
        done(usable.length > 0 ? null : new AddressNotAllowedError(), usable);
      },
      (error: Error) => done(error, []),
    );
  };

  // With autoSelectFamily, a socket always asks for the list of addresses.
  const connect = build({ lookup: guardedLookup, autoSelectFamily: true, timeout });
  return (options, done) => {
    const { hostname } = options;
    if (isIP(hostname) && !mayConnect(hostname, allowed)) {
      return queueMicrotask(() => done(new AddressNotAllowedError(), null));
    }
    return connect(options, (error, socket) => {
      if (error) return done(error, null);
      skipInterimResponses(socket);
      done(null, socket);
    });
  };
}
