import { LARGE_MESSAGE_BYTES } from '../options.js';
import type { Argument } from './connection.js';
import type { Outgoing } from './encode.js';

/** Messages that are pushed all or none. */
export interface PushGroup {
  messages: Outgoing[];
  /** The group is skipped unless the queue is still bound to this exchange. */
  exchange?: string;
  /** The group is skipped if one with this name came before. */
  once?: string;
  /** Only look for conflicts. */
  trial?: boolean;
}

export type Body = NonNullable<Outgoing['body']>;

/** The groups of one call to Redis. */
export interface PushBatch {
  request: object;
  elements: Argument[];
  bodies: Body[];
  bytes: number;
  /** All the messages are small and go to the end of the list, with nothing to check or to note. */
  isPlain: boolean;
}

/** Tells the script what it would otherwise have to read from each header, and leaves out what no message uses. */
export function describePush(groups: PushGroup[]): PushBatch {
  const messages: Outgoing[] = [];
  for (const group of groups) for (const message of group.messages) messages.push(message);
  const elements: Argument[] = [];
  const bodies: Body[] = [];
  const places: [place: number, field: string][] = [];
  const markers: string[] = [];
  let [bytes, largest, mayHandOff, anyRouted, inspect, tracked] = [0, 0, true, false, false, 0];
  for (const message of messages) {
    elements.push(message.element);
    bytes += message.bytes;
    largest = Math.max(largest, message.bytes);
    // A hand-off would pass by the claim that ends a debounce.
    mayHandOff &&= typeof message.element === 'string' && !message.isDebounced;
    if (message.isTracked) tracked++;
    anyRouted ||= message.route !== false;
    inspect ||= message.mayLapse || message.body !== undefined;
    if (message.marker !== undefined) markers.push(message.id, message.marker);
    if (message.body) {
      bodies.push(message.body);
      places.push([elements.length, message.body.field]);
    }
  }
  const anyConditional = groups.some(isConditional);
  const isChecked = markers.length > 0 || anyConditional;
  const request = {
    count: messages.length,
    largest,
    textBytes: mayHandOff && bodies.length === 0 ? bytes : undefined,
    inspect,
    tracked,
    debounced: anyRouted && messages.some(({ isDebounced }) => isDebounced),
    bodies: places.length > 0 ? places : undefined,
    routes: anyRouted ? messages.map(({ route }) => route) : undefined,
    markers: isChecked ? markers : undefined,
    judgesAlways: isChecked && (anyConditional || hasRepeatedId(markers)),
    // This is JSON within JSON, so that the script decodes it only if it has to judge each message.
    groups: isChecked ? JSON.stringify(groups.map(describeGroup)) : undefined,
    chosen: isChecked ? messages.map(({ marker }) => (marker === undefined ? 0 : 1)).join('') : undefined,
  };
  const isPlain =
    !isChecked && !anyRouted && !inspect && largest <= LARGE_MESSAGE_BYTES && elements.length > 0;
  return { request, elements, bodies, bytes, isPlain };
}

function hasRepeatedId(idsAndMarkers: string[]): boolean {
  const ids = new Set<string>();
  for (let index = 0; index < idsAndMarkers.length; index += 2) ids.add(idsAndMarkers[index]);
  return 2 * ids.size < idsAndMarkers.length;
}

function isConditional({ exchange, once, trial }: PushGroup): boolean {
  return exchange !== undefined || once !== undefined || trial === true;
}

function describeGroup(group: PushGroup): number | object {
  const { messages, exchange, once, trial } = group;
  return isConditional(group) ? { size: messages.length, exchange, once, trial } : messages.length;
}
