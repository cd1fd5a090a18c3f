// Writes the API's types, which src/api/types.ts names, from the OpenAPI document of the built gateway.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import openapiTS, { astToString } from 'openapi-typescript';

const apps = join(import.meta.dirname, '../../dist/apps');
const document = execFileSync(process.execPath, [join(apps, 'gateway/src/print-openapi.js')]);
writeFileSync(join(apps, 'console/openapi.d.ts'), astToString(await openapiTS(JSON.parse(document))));
