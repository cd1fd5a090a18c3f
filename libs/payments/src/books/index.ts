export { bookingStatements } from './booking-statements.js';
