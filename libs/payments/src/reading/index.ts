export { InLowerCase, PaymentFilter, toSelection } from './payment-filter.js';
export { type FoundPayment, PaymentFinder, type TimelineItem } from './payment-finder.js';
export { PaymentLists } from './payment-lists.js';
export { PaymentSearch } from './payment-search.js';
export { csvChunks } from './csv-chunks.js';
export { ReadingModule } from './reading.module.js';
export { SEGMENT_SIZE } from './search-index/entities.js';
export { SearchIndexer } from './search-index/search-indexer.js';
