import {
  QueryClient,
  useInfiniteQuery,
  type UseInfiniteQueryResult,
  useQuery,
  type UseQueryResult,
} from '@tanstack/preact-query';
import { call, withQuery } from './http.js';
import type { List, Queue } from './types.js';

const REFRESH_MS = 5000;
const LIVE_MS = 1000;

// Each query repeats by itself, so a failure is shown at once. A gateway on loopback needs no network.
export const queryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: 'always', refetchInterval: REFRESH_MS },
    mutations: { networkMode: 'always' },
  },
});

export function useGet<Answer>(url: string, refetchInterval = REFRESH_MS): UseQueryResult<Answer> {
  return useQuery({ queryKey: [url], queryFn: () => call<Answer>('GET', url), refetchInterval });
}

export function useQueues(): UseQueryResult<List<Queue>> {
  return useGet('/admin/queues', LIVE_MS);
}

/** A list that grows a page at a time. It holds still while it is read, unless it is empty or has failed. */
export function usePages<Row>(url: string): UseInfiniteQueryResult<Row[]> {
  return useInfiniteQuery({
    queryKey: [url, 'pages'],
    queryFn: ({ pageParam }) => call<List<Row>>('GET', withQuery(url, { cursor: pageParam })),
    initialPageParam: '',
    getNextPageParam: (page) => page.next_cursor,
    select: ({ pages }) => pages.flatMap((page) => page.data),
    refetchInterval: ({ state }) => (state.error || !state.data?.pages[0].data.length ? REFRESH_MS : false),
    gcTime: 0,
  });
}
