import { QueryClient, useInfiniteQuery, useQuery } from '@tanstack/preact-query';
import { useEffect } from 'preact/hooks';
import { get, hasStatus, isRefusal, withQuery } from './http.js';
import type { Caller, List, Queue } from './types.js';

const REFRESH_MS = 5000;
export const LIVE_MS = 1000;

export interface Loading<Data> {
  data?: Data;
  error: Error | null;
  refetch(): unknown;
}

// Each query repeats by itself, so a failure is shown at once. A gateway on loopback needs no network.
export const queryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: 'always' },
    mutations: { networkMode: 'always' },
  },
});

/** After a failure the last answer stays, unless the gateway says that the thing is gone. */
export function useGet<Answer>(url: string, everyMs = REFRESH_MS): Loading<Answer> {
  const { data, error, refetch } = useQuery({
    queryKey: [url],
    queryFn: () => get<Answer>(url),
    staleTime: LIVE_MS,
    refetchInterval: ({ state }) => !isRefusal(state.error) && everyMs,
  });
  return { data: hasStatus(error, 404) ? undefined : data, error, refetch };
}

export function useQueues(): Loading<List<Queue>> {
  return useGet('/admin/queues', LIVE_MS);
}

export function useCaller(): Loading<Caller> {
  return useGet('/client');
}

export interface Pages<Row> extends Loading<Row[]> {
  hasMore: boolean;
  isLoadingMore: boolean;
}

/** The first `wanted` pages of a list, all of which are refreshed. */
export function usePages<Row>(url: string, wanted: number): Pages<Row> {
  const { data, error, refetch, isFetching, fetchNextPage } = useInfiniteQuery({
    queryKey: [url, 'pages'],
    queryFn: ({ pageParam }) => get<List<Row>>(withQuery(url, { cursor: pageParam })),
    initialPageParam: '',
    getNextPageParam: (page) => page.next_cursor,
    refetchInterval: REFRESH_MS,
    gcTime: 0,
  });
  const pages = data?.pages.slice(0, wanted);
  const hasMore = Boolean(pages?.at(-1)?.next_cursor);
  const isLoadingMore = hasMore && pages!.length < wanted;
  useEffect(() => {
    if (isLoadingMore && !isFetching && !error) void fetchNextPage();
  }, [isLoadingMore, isFetching, error, pages?.length]);
  return { data: pages?.flatMap((page) => page.data), error, refetch, hasMore, isLoadingMore };
}
