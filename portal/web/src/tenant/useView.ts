import { useOutletContext, useParams } from 'react-router';
import type { TenantView } from '../api/types';

export const useName = () => useParams().name ?? '';

/** The tenant whose tab this is. */
export const useView = () => useOutletContext<TenantView>();
