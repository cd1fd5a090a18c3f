// Installs the system's packages that `npm test`, `npm run bench` or `npm run faults` needs and does not find.
import { MYSQL, type Program, REDIS, requirePrograms } from '../../apps/cli/src/servers/system-packages.js';

const named = (name: string): Program => ({ binaries: [name], packages: [name] });
const chromium = { binaries: ['chromium', 'chromium-browser', 'google-chrome'], packages: ['chromium'] };
const forPurpose: Record<string, Program[]> = {
  test: [chromium, ...['curl', 'git', 'openssl', 'python3'].map(named)],
  bench: [named('wrk'), { binaries: ['cc'], packages: ['gcc', 'libc6-dev'] }],
  faults: [],
};

try {
  requirePrograms([REDIS, MYSQL, ...forPurpose[process.argv[2]]], { install: true });
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
