import type { Type } from '@nestjs/common';
import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import { IsInt, IsOptional, Matches, Max, Min } from 'class-validator';
import { InvalidInputError } from '../errors.js';

export const DEFAULT_PAGE_SIZE = 50;
export const MAX_PAGE_SIZE = 1000;
const BAD_CURSOR = 'cursor must be the next_cursor of an earlier page';

export class PageQuery {
  @ApiPropertyOptional({ type: 'integer', minimum: 1, maximum: MAX_PAGE_SIZE, default: DEFAULT_PAGE_SIZE })
  @IsOptional()
  @Max(MAX_PAGE_SIZE)
  @Min(1)
  @IsInt()
  limit?: number;

  @ApiPropertyOptional({ description: 'The `next_cursor` of the page before.' })
  @IsOptional()
  @Matches(/^[\w.:-]{1,4000}$/, { message: BAD_CURSOR })
  cursor?: string;
}

export interface List<Item> {
  data: Item[];
}

export interface Page<Item> extends List<Item> {
  /** Null on the last page. */
  next_cursor: string | null;
}

export interface PageSource<Row, Item> {
  /** Reads up to `take` rows after the cursor. */
  read: (take: number) => Promise<Row[]>;
  cursorOf: (row: Row) => string;
  toItem?: (row: Row) => Item;
}

/** Reads one row more than the page holds, which tells whether another page follows. */
export async function readPage<Row, Item = Row>(
  { limit = DEFAULT_PAGE_SIZE }: { limit?: number },
  { read, cursorOf, toItem = (row) => row as unknown as Item }: PageSource<Row, Item>,
): Promise<Page<Item>> {
  const rows = await read(limit + 1);
  return {
    data: rows.slice(0, limit).map((row) => toItem(row)),
    next_cursor: rows.length > limit ? cursorOf(rows[limit - 1]) : null,
  };
}

/** For a cursor that does not have the form that its list gives out. */
export function invalidCursor(): InvalidInputError {
  return InvalidInputError.forFields([{ pointer: '/cursor', detail: BAD_CURSOR }]);
}

const schemaClasses = new Map<string, Type>();

/** The OpenAPI schema of `{ data: [item, …] }`, for `@ApiOkResponse({ type: ListOf(Item) })`. */
export function ListOf<Item>(item: Type<Item>): Type<List<Item>> {
  return schemaClass(`${item.name}List`, () => {
    class ItemList {
      @ApiProperty({ type: [item] }) data!: Item[];
    }
    return ItemList;
  });
}

/** The OpenAPI schema of a `Page`, for `@ApiOkResponse({ type: PageOf(Item) })`. */
export function PageOf<Item>(item: Type<Item>): Type<Page<Item>> {
  return schemaClass(`${item.name}Page`, () => {
    class ItemPage extends ListOf(item) {
      @ApiProperty({ type: String, nullable: true, description: 'Null on the last page.' })
      next_cursor!: string | null;
    }
    return ItemPage;
  });
}

// Swagger complains of two classes with one name, so each is made once.
function schemaClass<Schema>(name: string, create: () => Type<Schema>): Type<Schema> {
  if (!schemaClasses.has(name)) {
    const type = create();
    ApiSchema({ name })(type);
    schemaClasses.set(name, type);
  }
  return schemaClasses.get(name) as Type<Schema>;
}
