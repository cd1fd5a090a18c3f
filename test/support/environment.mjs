import { TestEnvironment } from 'jest-environment-node';

/** Runs the clean-ups of use-servers.ts after all of a test's or a file's own hooks. */
export default class extends TestEnvironment {
  async setup() {
    await super.setup();
    this.global.cleanUps = { test_done: [], run_finish: [] };
  }

  async handleTestEvent(event) {
    for (const cleanUp of this.global.cleanUps[event.name]?.splice(0).reverse() ?? []) await cleanUp();
  }
}
