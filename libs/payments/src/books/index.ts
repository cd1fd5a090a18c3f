export { bookingStatements } from './booking-statements.js';
export { Books, BooksView, CloseBooksDto } from './books.js';
export { DisputeLists, DisputeQuery, ListedDispute } from './dispute-lists.js';
export { MovementLists } from './movement-lists.js';
export { MOVEMENT_SUMS } from './movement-sources.js';
export { MovementSums } from './movement-sums.js';
export * from './movements.dto.js';
export { Payouts, PayoutView } from './payouts.js';
export { ProviderBooks } from './provider-books.js';
