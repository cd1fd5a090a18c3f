import type { Type } from '@nestjs/common';
import {
  type ListenerOptions as EngineListenerOptions,
  resolveListenerOptions,
} from '../engine/listener-options.js';

/** Marks the extras of `@OnQueue`, which hold nothing but listener options. */
export const TYPED_LISTENER = Symbol('TYPED_LISTENER');

export interface ListenerOptions extends EngineListenerOptions {
  /** With `batch`: the class that a `ValidationPipe` checks each message against. `Object` checks nothing. */
  itemType?: Type;
}

export type Extras = Record<string | symbol, unknown>;

const OPTION_NAMES = [...Object.keys(resolveListenerOptions('', {})), 'itemType'];
/** Worker and job options of BullMQ, which would silently do nothing here. */
const BULLMQ_NAMES = ['limiter', 'lockDuration', 'maxStalledCount', 'removeOnComplete', 'removeOnFail'];

/**
 * Picks the listener's options from a decorator's extras, where an application may keep keys of its own. A
 * key that looks like a misspelt option is picked too, so that it is refused and not ignored.
 */
export function optionsIn(extras: Extras): ListenerOptions {
  const isOurs = (key: string): boolean =>
    TYPED_LISTENER in extras || BULLMQ_NAMES.includes(key) || OPTION_NAMES.some((name) => isAlike(key, name));
  return Object.fromEntries(Object.entries(extras).filter(([key]) => isOurs(key)));
}

/** Whether two names are equal but for case, underscores and one added, missing, changed or moved letter. */
function isAlike(first: string, second: string): boolean {
  const variantsOf = (name: string): string[] => {
    const plain = name.toLowerCase().replace(/[_-]/g, '');
    return [plain, ...[...plain].map((_, index) => plain.slice(0, index) + plain.slice(index + 1))];
  };
  // Short words that start differently are different words, such as "match" and "batch".
  if (first[0]?.toLowerCase() !== second[0].toLowerCase()) return false;
  const variants = variantsOf(first);
  return variantsOf(second).some((variant) => variants.includes(variant));
}
