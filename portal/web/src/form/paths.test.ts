import { expect, test } from 'vitest';
import { fieldOf, setIn } from './paths';
import { stepOf } from './steps';

test('an edit keeps the fields that the form does not know', () => {
  const spec = { later: { on: true }, storage: { buckets: [{ name: 'a', later: 1 }], later: [] } };
  const renamed = setIn(spec, ['storage', 'buckets', 0, 'name'], 'b');
  expect(renamed).toEqual({ ...spec, storage: { buckets: [{ name: 'b', later: 1 }], later: [] } });
  expect(setIn(renamed, ['storage', 'buckets', 0, 'name'], 'a')).toEqual(spec);
});

test('a value that is typed and taken out again leaves nothing behind', () => {
  for (const path of [
    ['quota', 'hard', 'requests.cpu'],
    ['identity', 'domains', 0],
  ]) {
    expect(setIn(setIn({ profile: 'p' }, path, 'x'), path, undefined)).toEqual({ profile: 'p' });
  }
});

test('false, zero and an empty name are values', () => {
  for (const value of [false, 0, '']) {
    expect(setIn({}, ['a', 0, 'b'], value)).toEqual({ a: [{ b: value }] });
  }
});

test('a place is named as a violation names it, and leads to its step', () => {
  expect(fieldOf(['storage', 'buckets', 0, 'name'])).toBe('spec.storage.buckets[0].name');
  expect(fieldOf(['quota', 'hard', 'requests.cpu'])).toBe('spec.quota.hard[requests.cpu]');
  const fields = [
    'name',
    'spec.quota.hard[pods]',
    'spec.namespace',
    'spec.namespaceMetadata.labels',
  ];
  expect(fields.map(stepOf)).toEqual(['basics', 'budget', 'safeguards', 'review']);
});
