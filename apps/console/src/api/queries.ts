import {
  QueryClient,
  useInfiniteQuery,
  type UseInfiniteQueryResult,
  useQuery,
  type UseQueryResult,
} from '@tanstack/preact-query';
import { call, isRefusal, withQuery } from './http.js';
import type { List, Queue } from './types.js';

const REFRESH_MS = 5000;
const LIVE_MS = 1000;

// Each query repeats by itself, so a failure is shown at once. A gateway on loopback needs no network.
export const queryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: 'always' },
    mutations: { networkMode: 'always' },
  },
});

export function useGet<Answer>(url: string, everyMs = REFRESH_MS): UseQueryResult<Answer> {
  return useQuery({
    queryKey: [url],
    queryFn: () => call<Answer>('GET', url),
    refetchInterval: ({ state }) => !isRefusal(state.error) && everyMs,
  });
}

export function useQueues(): UseQueryResult<List<Queue>> {
  return useGet('/admin/queues', LIVE_MS);
}

/** A list that grows a page at a time. A long one holds still while it is read. */
export function usePages<Row>(url: string): UseInfiniteQueryResult<Row[]> {
  return useInfiniteQuery({
    queryKey: [url, 'pages'],
    queryFn: ({ pageParam }) => call<List<Row>>('GET', withQuery(url, { cursor: pageParam })),
    initialPageParam: '',
    getNextPageParam: (page) => page.next_cursor,
    select: ({ pages }) => pages.flatMap((page) => page.data),
    refetchInterval: ({ state }) => (state.error || !state.data?.pages[0].next_cursor ? REFRESH_MS : false),
    gcTime: 0,
  });
}
