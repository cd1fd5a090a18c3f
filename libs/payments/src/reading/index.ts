export { PaymentLists, type Total } from './payment-lists.js';
export { DEFAULT_PAGE, FilterQuery, PageQuery, PeriodQuery, SearchQuery } from './payment-queries.dto.js';
export { PaymentSearch } from './payment-search.js';
export { csvChunks } from './payments-csv.js';
export { ReadingModule } from './reading.module.js';
export { endOf, startOf } from './time-range.js';
