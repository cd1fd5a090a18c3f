import { type ArgumentMetadata, type Type, ValidationPipe } from '@nestjs/common';
import { QueueContext } from './context.js';

const itemTypes = new WeakMap<object, Type>();

/** Has every `ValidationPipe` that gets this array check its items against `itemType`. */
export function markAsBatch(batch: unknown[], itemType: Type): unknown[] {
  itemTypes.set(batch, itemType);
  return batch;
}

// TypeScript records only `Array` for a batch, and Nest lets no transport choose what a pipe is told about a
// parameter. All values but our batches and contexts go to the pipe as always.
const transform = Reflect.get(ValidationPipe.prototype, 'transform');

ValidationPipe.prototype.transform = function (
  this: ValidationPipe,
  value: unknown,
  metadata: ArgumentMetadata,
): Promise<unknown> {
  // The pipe would walk the context as if it were input, and hand the listener a copy that settles nothing.
  if (value instanceof QueueContext) return Promise.resolve(value);
  const metatype = Array.isArray(value) && itemTypes.get(value);
  if (!metatype) return transform.call(this, value, metadata);
  const items = (value as unknown[]).map((item) => transform.call(this, item, { ...metadata, metatype }));
  return Promise.all(items).then((checked) => markAsBatch(checked, metatype));
};
