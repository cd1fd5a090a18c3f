import type { ArgumentMetadata, PipeTransform, Type } from '@nestjs/common';
import { isDto, Problem, validateDto } from '#platform';

/** Refuses a body or query that breaks its DTO, and otherwise hands on the parsed object itself. */
export class DtoPipe implements PipeTransform {
  transform(value: unknown, { type, metatype }: ArgumentMetadata): unknown {
    if ((type !== 'body' && type !== 'query') || !metatype || !isDto(metatype)) return value;
    const input =
      type === 'query' ? withNumbers(metatype, value as object) : value === undefined ? {} : value;
    const errors = validateDto(metatype, input);
    if (errors.length === 0) return input;
    const [{ pointer, detail }] = errors;
    const first =
      pointer === '' ? `The body ${detail}` : pointer.includes('/', 1) ? `${pointer}: ${detail}` : detail;
    throw new Problem(400, errors.length > 1 ? `${first} (and ${errors.length - 1} more)` : first, {
      errors,
    });
  }
}

function withNumbers(dto: Type, query: object): object {
  return Object.fromEntries(
    Object.entries(query).map(([name, text]) => {
      const isNumber = Reflect.getMetadata('design:type', dto.prototype as object, name) === Number;
      return [name, isNumber && typeof text === 'string' && /^-?\d+$/.test(text) ? Number(text) : text];
    }),
  );
}
