import { requirePrograms } from './system-packages.js';

it('gives the exact command for the missing programs, and for no other', () => {
  const programs = [
    { binaries: ['sh'], packages: ['dash'] },
    { binaries: ['no-such-server'], packages: ['its-core', 'its-client'] },
  ];
  expect(() => requirePrograms(programs, { install: false })).toThrow(
    /Found no no-such-server .*apt-get update && (sudo )?apt-get install -y --no-install-recommends its-core its-client\n$/s,
  );
});
