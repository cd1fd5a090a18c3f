// Loaded into a processor by `--break no-copies`, to show that the checker notices: Redis learns each commit's
// position, and keeps none of its SQL.
import { KeptCommits } from '../../../libs/payments/src/storage/commits/kept-commits.js';

KeptCommits.prototype.save = function () {
  return this.state();
};
