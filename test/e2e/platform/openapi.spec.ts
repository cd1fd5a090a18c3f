import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ModulesContainer } from '@nestjs/core';
import { shell } from '../../packaging/shell.js';
import { useApps } from '../../support/apps.js';
import { API_KEY } from '../../support/keys.js';
import { answerChecker } from '../../support/openapi-check.js';
import { makeTempFolder, removeFolder } from '../../support/temp-folder.js';
import { useServers } from '../../support/use-servers.js';

const apps = useApps(useServers(), { processor: false });
let document: any;
let operations: any[];

beforeAll(async () => {
  document = (await apps.gateway.request('GET', '/openapi.json', { key: null })).body;
  operations = Object.entries<object>(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, path, name: `${method} ${path}` })),
  );
});

const namesOf = (isFaulty: (operation: any) => boolean) =>
  operations.filter(isFaulty).map(({ name }) => name);

it('has every route of every controller, each with a summary and its path parameters', () => {
  const routes = [...apps.gateway.get(ModulesContainer).values()]
    .flatMap((module) => [...module.controllers.values()])
    .flatMap(({ metatype }) => Object.values(Object.getOwnPropertyDescriptors(metatype!.prototype)))
    .filter(({ value }) => value && Reflect.hasMetadata('method', value))
    .flatMap(({ value }) => Reflect.getMetadata('path', value));
  expect(operations).toHaveLength(routes.length);
  expect(namesOf(({ summary }) => !summary)).toEqual([]);
  for (const { path, parameters } of operations) {
    const inPath = parameters.filter((each: any) => each.in === 'path').map(({ name }: any) => name);
    expect([path, inPath.sort()]).toEqual([path, (path.match(/(?<=\{)\w+/g) ?? []).sort()]);
  }
});

it('gives every operation a schema for each success and for its errors', () => {
  const hasSchema = ([status, { content = {} }]: [string, any]) =>
    status === '204' || Object.values<any>(content).some(({ schema }) => schema);
  expect(namesOf(({ responses }) => !Object.entries(responses).every(hasSchema))).toEqual([]);
  expect(namesOf(({ responses }) => !Object.keys(responses).some((status) => /^2/.test(status)))).toEqual([]);
  expect(namesOf(({ responses }) => !responses.default.content['application/problem+json'])).toEqual([]);
});

it('defines each schema that it names, and leaves no field without a type', () => {
  const text = JSON.stringify(document);
  const named = new Set(text.match(/(?<="#\/components\/schemas\/)\w+/g));
  expect(Object.keys(document.components.schemas)).toEqual(expect.arrayContaining([...named, 'Problem']));
  // This is what Swagger makes of a union such as `string | null` that was not given a type.
  const untyped = Object.entries<any>(document.components.schemas).flatMap(([schema, { properties = {} }]) =>
    Object.entries<any>(properties)
      .filter(
        ([, field]) =>
          field.type === 'object' &&
          !['properties', 'additionalProperties', 'allOf', 'oneOf'].some((key) => key in field),
      )
      .map(([field]) => `${schema}.${field}`),
  );
  expect(untyped).toEqual([]);
});

it('is what the tests hold every answer to', () => {
  const check =
    (body: object, status = 200) =>
    () =>
      answerChecker(document)('GET', '/client', {
        status,
        body,
        text: '',
        headers: { 'content-type': 'application/json' },
      });
  const client = { name: 'shop', role: 'app', key: 'key_1a2b3c4d', may: [] };
  expect(check(client)).not.toThrow();
  expect(check({ ...client, role: 'king' })).toThrow(/role must be equal/);
  expect(check({ ...client, name: null })).toThrow(/name must be string/);
  expect(check({ ...client, extra: 1 })).toThrow(/additional properties/);
  expect(check(client, 202)).toThrow(/status is not declared/);
});

it('is also printed without any server', async () => {
  const printed = JSON.parse(await shell('node dist/apps/gateway/src/print-openapi.js', process.cwd()));
  expect(Object.keys(printed.paths).sort()).toEqual(Object.keys(document.paths).sort());
});

it('gives an openapi-typescript client that compiles and runs', async () => {
  const folder = makeTempFolder('client');
  const packages = dirname(dirname(require.resolve('typescript/package.json')));
  mkdirSync(join(folder, 'node_modules'));
  writeFileSync(join(folder, 'openapi.json'), JSON.stringify(document));
  writeFileSync(
    join(folder, 'client.mts'),
    `import createClient from 'openapi-fetch';
    import type { paths } from './api.js';

    const client = createClient<paths>({ baseUrl: '${apps.gateway.url}', headers: { authorization: 'Bearer ${API_KEY}' } });

    async function pay(amount: string): Promise<string> {
      const body = { first_name: 'Ann', last_name: 'Lee', payment_mode: 'CASH', payment_ref_no: '1', amount };
      const { data, error } = await client.POST('/payments', { body });
      if (error) return error.detail;
      const shown = await client.GET('/payments/{id}', { params: { path: { id: data.id } } });
      if (shown.error) return shown.error.detail;
      // @ts-expect-error A field that does not exist must not compile.
      void shown.data.colour;
      return shown.data.status;
    }
    console.log(await pay('15.25'), await pay('much'));`,
  );
  try {
    const output = await shell(
      `ln -s '${packages}/openapi-fetch' node_modules/
      '${packages}/.bin/openapi-typescript' openapi.json -o api.ts > /dev/null
      '${packages}/.bin/tsc' --strict --skipLibCheck --module nodenext client.mts
      node client.mjs`,
      folder,
    );
    expect(output).toMatch(/^queued amount must be/);
  } finally {
    removeFolder(folder);
  }
}, 120_000);
