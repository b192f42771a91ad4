/** The query with one value changed. Any other change goes back to the first page. */
export function withParam(params: URLSearchParams, key: string, value: string) {
  const next = new URLSearchParams(params);
  next.delete('page');
  if (value) next.set(key, value);
  else next.delete(key);
  return `?${next.toString()}`;
}
