export { type RestoreNotice, RestoreWatch } from './restore-watch.js';
export { SuspectPeriod } from './suspect-period.entity.js';
export { SuspectPeriods } from './suspect-periods.js';
export { rowEdits } from './kept-copy-eraser.js';
export { SuspectPeriodView, toSuspectPeriodView } from './suspect-period-view.js';
