import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { connect, isIP, type LookupFunction, type OnReadOpts, Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { type AddressRange, mayConnect } from '../endpoints/addresses.js';

class AddressNotAllowedError extends Error {
  readonly code = 'address_not_allowed';
}

export type Connector = (url: URL, onread: OnReadOpts) => Socket;

/** Opens sockets only to allowed addresses. The check sits in the socket's own look-up, so DNS cannot change its answer after it. */
export function guardedConnector(allowed: AddressRange[]): Connector {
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

  return (url, onread) => {
    const host = url.hostname.replace(/^\[|\]$/g, '');
    // A socket looks up only names, so an address is checked here.
    if (isIP(host) && !mayConnect(host, allowed)) return new Socket().destroy(new AddressNotAllowedError());
    const isTls = url.protocol === 'https:';
    // With autoSelectFamily, a socket always asks for the list of addresses.
    const options = {
      host,
      port: Number(url.port || (isTls ? 443 : 80)),
      lookup: guardedLookup,
      autoSelectFamily: true,
      onread,
    };
    const socket = isTls
      ? connectTls({ ...options, servername: isIP(host) ? undefined : host })
      : connect(options);
    return socket.setNoDelay();
  };
}
