export { type RestoreNotice, RestoreWatch } from './restore-watch.js';
