import { Injectable } from '@nestjs/common';

/** A state in which accepted work does not move, new work is refused, or a person has to look. */
export interface SystemProblem {
  /** Stable and for programs, such as `no_processor`. */
  kind: string;
  severity: 'critical' | 'warning';
  summary: string;
  /** What it means, and what to do. */
  detail: string;
}

export type StatusCheck = () => Promise<SystemProblem[]>;

/** Each feature adds its own checks to the gateway's status, in a provider's constructor. */
@Injectable()
export class StatusChecks {
  readonly all: StatusCheck[] = [];

  add(check: StatusCheck): void {
    this.all.push(check);
  }
}
