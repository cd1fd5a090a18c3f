import { readFileSync } from 'node:fs';
import type { App } from './deployment/app.js';

const SAMPLE_EVERY_MS = 1000;

/** Resident megabytes. The first quarter of a run is left out of the comparison as warm-up. */
export interface MemoryTrend {
  name: string;
  secondQuarter: number;
  lastQuarter: number;
  peak: number;
}

export class MemoryWatch {
  private readonly samples: number[][];
  private readonly timer = setInterval(() => this.sample(), SAMPLE_EVERY_MS).unref();

  constructor(private readonly apps: App[]) {
    this.samples = apps.map(() => []);
    this.sample();
  }

  stop(): MemoryTrend[] {
    clearInterval(this.timer);
    return this.samples.map((samples, index) => {
      const quarter = (nth: number) =>
        samples.slice(Math.floor(((nth - 1) * samples.length) / 4), Math.ceil((nth * samples.length) / 4));
      return {
        name: this.apps[index].name,
        secondQuarter: median(quarter(2)),
        lastQuarter: median(quarter(4)),
        peak: samples.reduce((most, sample) => Math.max(most, sample), 0),
      };
    });
  }

  private sample() {
    this.apps.forEach(({ process }, index) => {
      try {
        const [, kilobytes] = readFileSync(`/proc/${process.pid}/status`, 'utf8').match(/^VmRSS:\s*(\d+)/m)!;
        this.samples[index].push(Number(kilobytes) / 1024);
      } catch {
        // It is between two processes.
      }
    });
  }
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}
