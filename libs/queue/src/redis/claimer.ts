import { performance } from 'node:perf_hooks';
import {
  type ClaimedMessages,
  type ClaimReply,
  type ClaimRequest,
  type QueueRules,
  SETTLE_AND_CLAIM,
} from './claim.js';
import { decode, type Envelope, TEXT_SEPARATOR } from './envelope.js';
import { newId } from './message-id.js';
import type { Shard } from './keys.js';
import { type Holder, leaseRequest } from './leases.js';
import type { RedisLink } from './link.js';
import { JUNK_SHARE, MemoryGauge } from './memory.js';
import type { Primary } from './primary.js';
import { leastKeys } from './shard-script.js';

const MOST_HANDED_OFF_BYTES = 65_536;

export interface HandOff {
  claim: number;
  realNow: number;
  now: number;
  messages: ClaimedMessages;
  /** Keeps the others from taking the messages back. It is on its way when this returns. */
  confirm(): void;
}

type RawReply = [Buffer | null, number, number, number, number, number, number, number, Buffer | null];

/** One consumer's calls to one shard. */
export class Claimer {
  /** The process is shutting down, so its end is no crash of the messages that it still runs. */
  isLeaving = false;
  private readonly keys: string[];
  private readonly wakeChannel: string;
  /** Starts the ids that plain elements get. */
  private readonly idPrefix = `${newId()}.`;
  /** The part of the request that stays the same for as long as the server does, as JSON. */
  private constant = { server: '', json: '' };

  constructor(
    private readonly link: RedisLink,
    private readonly shard: Shard,
    private readonly holder: Holder,
    private readonly rules: QueueRules,
    private readonly maxMessageBytes: number,
  ) {
    this.keys = [...leastKeys(link, shard), shard.heldBy(holder.consumer)];
    this.wakeChannel = link.channel(shard.wakeChannel);
  }

  /** A hand-off passes by the limits, does not wait for replicas, and writes a key that a Cluster wants declared. */
  get mayOffer(): boolean {
    const { topology, waitsForReplicas } = this.link.address;
    const { rate, globalConcurrency, group } = this.rules;
    return topology !== 'cluster' && !waitsForReplicas && !rate && !globalConcurrency && !group;
  }

  /** One round trip settles what is done, moves due timers to the list and takes the next messages. */
  settleAndClaim(request: ClaimRequest): Promise<ClaimReply> {
    return this.link.run(this.shard.list, async (primary, deadline) => {
      const reading = MemoryGauge.of(primary).refresh();
      if (reading) await reading;
      const sentAt = performance.now();
      const [packed, count, mayHaveBodies, more, wakeInMicroseconds, suspectCrashes, now, realNow, rare] =
        await primary.evaluate<RawReply>(
          SETTLE_AND_CLAIM,
          this.keys,
          [this.encode(primary, request), this.wakeChannel],
          { binary: true },
        );
      const envelopes = packed && mayHaveBodies ? unpackClaim(packed) : undefined;
      const messages =
        envelopes || !packed
          ? asClaimed(envelopes ?? [])
          : { count, bytes: packed.length, read: () => unpackClaim(packed) };
      // The listener starts only once the replicas have the claim. If a failover lost the message, a call that then
      // crashed would never be repeated. If it lost only the claim, a plain element would run again under a new id.
      const [absence] = packed
        ? await Promise.all([primary.replicate(deadline), envelopes && this.fetchBodies(primary, envelopes)])
        : [];
      // The next call takes about as long to reach Redis as this one did, so it arrives when the time has come.
      const wakeAt = wakeInMicroseconds < 0 ? Infinity : sentAt + wakeInMicroseconds / 1000;
      const parsed = (rare ? JSON.parse(rare.toString()) : {}) as ClaimReply['rare'];
      return { messages, absence, more: more === 1, wakeAt, suspectCrashes, now, realNow, rare: parsed };
    });
  }

  /** Reads what a push published on the consumer's presence channel. */
  readHandOff(text: string): HandOff {
    const [claim, realNow, now, lease, ...elements] = text.split(TEXT_SEPARATOR);
    const args = [this.shard.key('holders'), this.holder.consumer, lease];
    return {
      claim: Number(claim),
      realNow: Number(realNow),
      now: Number(now),
      messages: asClaimed(elements.map((element) => decode(Buffer.from(element)))),
      // If this fails, the next call to Redis writes the lease or finds the claim gone.
      confirm: () =>
        void this.link
          .primaryOf(this.shard.list)
          ?.send('hset', args)
          .catch(() => undefined),
    };
  }

  private encode(primary: Primary, request: ClaimRequest): string {
    if (this.constant.server !== primary.runId || this.constant.json === '') {
      const lease = leaseRequest(this.link, this.shard, primary.runId, this.holder);
      const json = JSON.stringify({ ...lease, ...this.rules, idPrefix: this.idPrefix });
      this.constant = { server: primary.runId, json: json.slice(0, -1) };
    }
    const memory = MemoryGauge.of(primary);
    const varying = {
      ...request,
      offer: request.offers ? Math.min(request.bytes, MOST_HANDED_OFF_BYTES) : undefined,
      junkBytes: memory.limit > 0 ? Math.floor(memory.limit * JUNK_SHARE) : undefined,
      isLeaving: this.isLeaving || undefined,
      absence: primary.replicaAbsence,
      squeeze: memory.squeeze(this.link.address),
    };
    return `${this.constant.json},${JSON.stringify(varying).slice(1)}`;
  }

  /** A payload that another client pushed and that is too large for this listener is left where it is. */
  private async fetchBodies(primary: Primary, envelopes: (Envelope | Error)[]): Promise<void> {
    const large = envelopes.filter(
      (each): each is Envelope =>
        !(each instanceof Error) && each.bodyField !== undefined && !each.exceeds(this.maxMessageBytes),
    );
    if (large.length === 0) return;
    const args = [this.shard.key('bodies'), ...large.map(({ bodyField }) => bodyField!)];
    const bodies = await primary.send<(Buffer | null)[]>('hmget', args, true);
    large.forEach((envelope, index) => envelope.attachBody(bodies[index]));
  }
}

function asClaimed(envelopes: (Envelope | Error)[]): ClaimedMessages {
  let bytes = 0;
  for (const each of envelopes) bytes += each instanceof Error ? 0 : each.payloadBytes;
  return { count: envelopes.length, bytes, read: () => envelopes };
}

/** A claim is MessagePack: an array whose first member is the array of elements. One reply is quicker to read than many. */
function unpackClaim(packed: Buffer): (Envelope | Error)[] {
  let offset = 1;
  const readLength = (): number => {
    const tag = packed[offset++];
    if (tag < 0xc0) return tag & (tag < 0xa0 ? 0x0f : 0x1f);
    const width = tag === 0xd9 ? 1 : tag === 0xda || tag === 0xdc ? 2 : 4;
    offset += width;
    return packed.readUIntBE(offset - width, width);
  };
  const envelopes: (Envelope | Error)[] = [];
  for (let left = readLength(); left > 0; left--) {
    const length = readLength();
    try {
      envelopes.push(decode(packed, offset, offset + length));
    } catch (error) {
      envelopes.push(error as Error);
    }
    offset += length;
  }
  return envelopes;
}
