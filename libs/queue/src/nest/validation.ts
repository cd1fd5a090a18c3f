import { type PipeTransform, type Type, ValidationPipe } from '@nestjs/common';
import { QueueContext } from './context.js';

const itemTypes = new WeakMap<object, Type>();

/** Has every `ValidationPipe` that gets this array check its items against `itemType`. */
export function markAsBatch(batch: unknown[], itemType: Type): unknown[] {
  itemTypes.set(batch, itemType);
  return batch;
}

/** TypeScript records only `Array` for a batch, so a `ValidationPipe` is given each item with its class. */
export function validateItems(pipe: PipeTransform): PipeTransform {
  if (!(pipe instanceof ValidationPipe)) return pipe;
  return {
    transform(value: unknown, metadata): unknown {
      // The pipe would walk the context as if it were input, and hand the listener a copy that settles nothing.
      if (value instanceof QueueContext) return value;
      const metatype = Array.isArray(value) && itemTypes.get(value);
      if (!metatype) return pipe.transform(value, metadata);
      const items = (value as unknown[]).map((item) => pipe.transform(item, { ...metadata, metatype }));
      return Promise.all(items).then((checked) => markAsBatch(checked, metatype));
    },
  };
}
