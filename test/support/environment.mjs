import { TestEnvironment } from 'jest-environment-node';

/** Runs the clean-ups of use-servers.ts after all of a file's own hooks. */
export default class extends TestEnvironment {
  async setup() {
    await super.setup();
    this.global.cleanUps = [];
  }

  async handleTestEvent(event) {
    if (event.name !== 'run_finish') return;
    for (const cleanUp of this.global.cleanUps.reverse()) await cleanUp();
  }
}
