export { type RestoreNotice, RestoreWatch } from './restore-watch.js';
export { SuspectPeriod } from './suspect-period.entity.js';
export { SuspectPeriods } from './suspect-periods.js';
