import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Caller, Permission } from '../api/types.js';

/** Whose key the tab holds. Undefined while the gateway does not answer. */
export const CurrentCaller = createContext<Caller | undefined>(undefined);

/** A permission, or the role that an action takes. Every key that opens the console may do what a viewer may. */
export type Need = Permission | 'admin' | 'viewer';

export function useMay(need: Need): boolean {
  const caller = useContext(CurrentCaller);
  if (need === 'viewer') return true;
  return need === 'admin' ? caller?.role === 'admin' : Boolean(caller?.may.includes(need));
}
